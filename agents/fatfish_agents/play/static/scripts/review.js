// The review: each seat's worst turns first.

function reviewPanel() {
  if (isCovered() && !isRunning()) return note("Hidden until a player asks for their cards.");
  if (!game.review) return note(game.live ? "The review comes when the game is over." : "Make this page with --judge td to review it.");
  const { judge, playouts, is_done: isDone, costly_points: costly, failure } = game.review;
  if (failure) return html("p", { class: "objection" }, `The review failed: ${failure}`);
  const isPerson = (seat) => Boolean(game.live?.people.includes(seat));
  const seats = game.viewer === null ? range(game.names.length) : [game.viewer];
  const judged = game.turns.findLastIndex((turn) => turn.verdict) + 1;
  return [
    html("div", { class: "status" }, !isDone && progress("Judging", judged / (latest() + 1))),
    seats.sort((a, b) => isPerson(b) - isPerson(a)).map(seatReview),
    note(
      `${game.margin_note} A turn is costly if it gives up ${costly} points of margin or more, beyond chance. `,
      html("bdi", {}, judge),
      " judges each turn from what its seat knew, ",
      playouts ? `with ${playouts} playouts. Ranges are 95% intervals.` : "without search.",
    ),
  ];
}

function seatReview(seat) {
  const judged = range(latest()).filter((n) => game.turns[n].seat === seat && game.turns[n].verdict);
  const cost = (n) => game.turns[n].verdict.cost;
  const worst = judged.filter((n) => game.turns[n].verdict.better).sort((a, b) => cost(b) - cost(a));
  const costly = worst.filter((n) => game.turns[n].verdict.is_costly).length;
  return html(
    "section",
    { class: "seat-review" },
    html("h2", {}, seatLabel(seat), html("small", {}, `${costly} costly of ${counted(judged.length, "turn")}`)),
    html("ol", {}, worst.map(reviewItem)),
    game.review.is_done && !worst.length && note("No clearly better turn was found."),
  );
}

function reviewItem(index) {
  const turn = game.turns[index];
  const { better, cost, is_costly: isCostly } = turn.verdict;
  return html(
    "li",
    {},
    html(
      "button",
      { "aria-current": index === look.at && "step", ...does("showBetter", index) },
      html("span", { class: "count" }, `Turn ${turnNumber(index)}`),
      turnWords(turn),
      html("b", { class: classes({ cost: true, slight: !isCostly }) }, signed(-cost, 1)),
      html("span", { class: "count" }, "better"),
      turnWords(better),
    ),
  );
}

Object.assign(commands, {
  showReview() {
    look.tab = "review";
    return "review-panel";
  },
  showBetter(index) {
    goTo(index);
    look.instead = "better";
    bringTableIntoSight();
  },
});
