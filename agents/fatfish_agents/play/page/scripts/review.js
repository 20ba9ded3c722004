// The review: each seat's worst turns first.

function reviewPanel() {
  if (!game.review) {
    const advice = game.live ? "The review comes when the game is over." : "Make this page with --judge ppo to review it.";
    return html("p", { class: "note" }, advice);
  }
  const { judge, playouts, done, costly_points: costly, failure } = game.review;
  const own = game.live?.seat;
  const seats = game.viewer === null ? range(game.names.length) : [game.viewer];
  return [
    html(
      "div",
      { class: "status" },
      failure ? html("p", { class: "objection" }, `The review failed: ${failure}`) : done < 1 && progress("Judging", done),
    ),
    seats.sort((a, b) => (b === own) - (a === own)).map((seat) => seatReview(seat, done === 1)),
    html(
      "p",
      { class: "note" },
      `${game.margin_note} A turn is costly if it gives up ${costly} points of margin or more, beyond chance. `,
      "Each turn is judged from what its seat knew: ",
      html("bdi", {}, judge),
      ` plays the game out ${playouts} times after it and after the best other turn. Ranges are 95% intervals.`,
    ),
  ];
}

function seatReview(seat, isComplete) {
  const judged = range(latest()).filter((n) => game.turns[n].seat === seat && game.turns[n].verdict);
  const cost = (n) => game.turns[n].verdict.cost;
  const worst = judged.filter((n) => game.turns[n].verdict.better).sort((a, b) => cost(b) - cost(a));
  const costly = worst.filter((n) => game.turns[n].verdict.is_costly).length;
  return html(
    "section",
    { class: "seat-review" },
    html("h2", {}, seatLabel(seat), html("small", {}, `${costly} costly of ${counted(judged.length, "turn")}`)),
    html("ol", {}, worst.map(reviewItem)),
    isComplete && !worst.length && html("p", { class: "note" }, "No clearly better turn was found."),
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
