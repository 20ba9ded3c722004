// The cards that a seat has not seen, and which colours among them the next seat is likely to hold.

function unseenPanel() {
  if (isCovered()) return note("Hidden until a player asks for their cards.");
  const { unseen, on_turn: onTurn } = frameNow();
  const total = Object.values(unseen).reduce((sum, count) => sum + count, 0);
  const cell = (card) =>
    html("td", { class: classes({ gone: !unseen[card] }) }, cardPicture(card), html("b", {}, `\u00d7${unseen[card]}`));
  const line = (colour) => html("tr", {}, valuesIn(game.rules).map((value) => cell(colour + value)));
  const seat = game.viewer ?? onTurn;
  return [
    mayAsk() && likelyColours(),
    html("h2", {}, seat === null ? `${total} never dealt` : [seatLabel(seat), html("small", {}, `${total} cards unseen`)]),
    html("table", { class: "unseen", "aria-label": "Unseen cards" }, html("tbody", {}, [...game.rules.colours].map(line))),
    note("Each is in another hand, in a pile, in the reserve, or stays in the box."),
  ];
}

function likelyColours() {
  const answer = answerNow("colours");
  if (!answer || answer.failure) {
    return [
      answer && html("p", { class: "objection" }, `No answer: ${answer.failure}`),
      button("Which colours does the next seat hold?", "askColours"),
    ];
  }
  if (!answer.is_done) return progress("Reading the hand", null);
  const line = (colour, place) =>
    html(
      "li",
      { class: colour },
      html("span", {}, COLOUR_NAMES[colour]),
      bar(answer.chances[place]),
      html("b", {}, percent(answer.chances[place])),
      html("small", {}, `blind ${percent(answer.blind[place])}`),
    );
  return html(
    "section",
    { id: "colours" },
    html("h2", {}, seatLabel(answer.seat), html("small", {}, "holds at least one")),
    html("ol", {}, [...game.rules.colours].map(line)),
    note("From its turns so far, if it plays like ", html("bdi", {}, answer.agent), ". The blind guess only counts the unseen cards."),
  );
}

commands.askColours = () => void send("ask", { question: "colours", number: look.at });
