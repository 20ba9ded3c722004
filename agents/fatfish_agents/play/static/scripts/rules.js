// The rules for a first game, with the sizes and the cards of the game at hand.

/** The colours of the example of a catch, by their places among the game's colours. */
const EXAMPLE_COLOURS = [0, 1, 0, 2, 1];

function rulesText(rules) {
  const step = (title, words, picture) => html("li", {}, html("h3", {}, title), html("p", {}, words), picture);
  const upTo = rules.hand_size > 1 ? `1 to ${rules.hand_size} cards, one after another,` : "your card";
  const hasPile = rules.cards_each > rules.hand_size;
  return [
    html("h2", {}, "How to play"),
    html(
      "ol",
      {},
      step("Lay cards on one row", [
        `You have ${counted(rules.cards_each, "card")}`,
        hasPile && `, and hold ${rules.hand_size} at a time`,
        `. On your turn, lay ${upTo} at the end of one row. You may not pass.`,
        hasPile && " Then you draw from your own pile, while it lasts.",
        " A seat without cards is skipped.",
      ]),
      rules.rows > 1 &&
        step(
          "Follow colour",
          "If a card's colour is at the end of some row, it may go only on such a row. Any other card may go anywhere. " +
            "This holds for each card that you lay.",
          followingExample(rules),
        ),
      step(
        `Card number ${rules.catch_size} catches the row`,
        "Whoever lays it takes the row, good or bad, and their turn ends. The highest card of each colour counts plus, " +
          "and all others count minus. If all have one colour, the highest two are plus. A reserve card starts a new " +
          "row; without one, the row closes.",
        catchExample(rules),
      ),
      step(
        "The highest score wins",
        "The game ends when every card has been laid. Your score is the values of your plus cards, less those of your " +
          "minus cards, and the points of any licences that you hold. Tied players share the win. A card laid against " +
          `the rules would earn the fiasco card (${signed(-rules.fiasco_points)}), but this page allows no such mistake.`,
      ),
    ),
    keysText(rules),
  ];
}

function followingExample(rules) {
  const [first, second, third] = rules.colours;
  const values = valuesIn(rules);
  return html(
    "p",
    { class: "example" },
    ["With rows that end in ", chip(first + values[0]), " and ", chip(second + values.at(-1)), ": "],
    [chip(first + values.at(-1)), ` must follow the ${COLOUR_NAMES[first]} card`],
    third && [", while ", chip(third + values[0]), " may go on either"],
    ".",
  );
}

/** Return a catch from the game's box: a colour's first card is its highest, and any further one its lowest. */
function exampleCatch({ colours, copies, catch_size: size }) {
  const piles = [...colours].map((colour) => copies.flatMap((count, index) => Array(count).fill(`${colour}${index + 1}`)));
  const begun = new Set();
  return EXAMPLE_COLOURS.slice(0, size).map((place) => {
    const pile = piles[place]?.length ? piles[place] : piles.find((each) => each.length);
    const isPlus = !begun.has(pile);
    begun.add(pile);
    const card = isPlus ? pile.pop() : pile.shift();
    return { card, points: isPlus ? valueOf(card) : -valueOf(card) };
  });
}

function catchExample(rules) {
  const cards = exampleCatch(rules);
  const place = ({ card, points }) => html("span", { class: "place" }, cardPicture(card), pointsMark(points));
  const worth = cards.reduce((sum, { points }) => sum + points, 0);
  return html("p", { class: "example catch" }, cards.map(place), html("b", {}, `worth ${number(worth)}`));
}

function keysText(rules) {
  const playing = [
    [range(rules.hand_size).map((slot) => slot + 1), "pick a card"],
    [["\u2191", "\u2193"], "pick a row"],
    [["Enter"], "lay, confirm"],
    [["Backspace"], "take back"],
    [["H"], "hint"],
    [["S"], "show my cards"],
  ];
  const keys = [...(embedded ? [] : playing), [["\u2190", "\u2192", "Home", "End"], "go through the turns"]];
  const item = ([names, meaning]) => html("span", {}, names.map((name) => html("kbd", {}, name)), ` ${meaning}`);
  return html("p", { class: "keys" }, keys.map(item));
}

function showDialog(content) {
  fill("rules-text", content);
  byId("rules").showModal();
}

Object.assign(commands, {
  showRules: () => showDialog(rulesText(game.rules)),
  showLicences: () => showDialog([html("h2", {}, "Licences"), html("ul", { class: "licences" }, game.licences.map(licenceTile))]),
});
