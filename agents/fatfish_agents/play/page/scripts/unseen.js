// The cards that a seat has not seen.

function unseenPanel() {
  if (isHandingOver()) return html("p", { class: "note" }, "Hidden until the next player is at the screen.");
  const { unseen, on_turn: onTurn } = frameNow();
  const { colours, copies } = game.rules;
  const values = copies.flatMap((count, index) => (count ? index + 1 : []));
  const total = Object.values(unseen).reduce((sum, count) => sum + count, 0);
  const cell = (card) =>
    html("td", { class: classes({ gone: !unseen[card] }) }, cardPicture(card), html("b", {}, `\u00d7${unseen[card]}`));
  const line = (colour) => html("tr", {}, values.map((value) => cell(colour + value)));
  const seat = game.viewer ?? onTurn;
  return [
    html("h2", {}, seat === null ? `${total} never dealt` : [seatLabel(seat), html("small", {}, `${total} cards unseen`)]),
    html("table", { class: "unseen", "aria-label": "Unseen cards" }, html("tbody", {}, [...colours].map(line))),
    html("p", { class: "note" }, "Each is in another hand, in a pile, in the reserve, or stays in the box."),
  ];
}
