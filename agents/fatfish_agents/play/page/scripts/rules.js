// The rules for a first game, with the sizes of the game at hand.

const EXAMPLE_CATCH = [["R3", +3], ["Y2", +2], ["R1", -1], ["G3", +3], ["Y1", -1]];

function rulesText(rules) {
  const step = (title, words, picture) => html("li", {}, html("h3", {}, title), html("p", {}, words), picture);
  const upTo = rules.hand_size > 1 ? `1 to ${rules.hand_size} cards, one after another,` : "your card";
  return [
    html("h2", {}, "How to play"),
    html(
      "ol",
      {},
      step(
        "Lay cards on one row",
        `You have ${counted(rules.cards_each, "card")}, and hold ${rules.hand_size} at a time. On your turn, lay ${upTo} ` +
          "at the end of one row. You may not pass. Then you draw from your own pile, while it lasts.",
      ),
      step(
        "Follow colour",
        "If a card's colour is at the end of some row, it may go only on such a row. Any other card may go anywhere. " +
          "This holds for each card that you lay.",
        followingExample(),
      ),
      step(
        `Card number ${rules.catch_size} catches the row`,
        "The highest card of each colour counts plus, and all others count minus. If all have one colour, the highest " +
          "two are plus. A catch ends your turn. A reserve card starts a new row; without one, the row closes.",
        catchExample(rules.catch_size),
      ),
      step(
        "The highest score wins",
        "The game ends when every card has been laid. Licences, if there are any, add points; each says how it is won. " +
          `A card laid against the rules earns the fiasco card, \u2212${rules.fiasco_points} points for its last ` +
          "holder, but this page lets you make no such mistake.",
      ),
    ),
    keysText(),
  ];
}

function followingExample() {
  const ends = ["With rows that end in ", chip("R1"), " and ", chip("Y3"), ": "];
  const outcome = [chip("R2"), " must follow the red card, while ", chip("G2"), " may go on either."];
  return html("p", { class: "example" }, ends, outcome);
}

function catchExample(size) {
  const cards = EXAMPLE_CATCH.slice(0, size);
  const place = ([card, points]) =>
    html("span", { class: "place" }, cardPicture(card), html("i", { class: points > 0 ? "plus" : "minus" }, signed(points)));
  const worth = cards.reduce((sum, [, points]) => sum + points, 0);
  return html("p", { class: "example catch" }, cards.map(place), html("b", {}, `worth ${worth}`));
}

function keysText() {
  const keys = [
    ["1 2 3 4", "pick a card"],
    ["\u2191 \u2193", "pick a row"],
    ["Enter", "lay, confirm"],
    ["Backspace", "take back"],
    ["H", "hint"],
    ["\u2190 \u2192 Home End", "go through the turns"],
  ];
  const item = ([names, meaning]) => html("span", {}, names.split(" ").map((name) => html("kbd", {}, name)), ` ${meaning}`);
  return html("p", { class: "keys" }, (embedded ? keys.slice(-1) : keys).map(item));
}

commands.showRules = () => {
  fill("rules-text", rulesText(game.rules));
  byId("rules").showModal();
};
