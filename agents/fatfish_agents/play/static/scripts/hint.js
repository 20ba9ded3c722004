// The hint: the best turns, first by the adviser's own opinion and then by search, and what a network's policy would do.

/** Whether the reader may ask about this turn: for a hint, or for the next seat's colours. */
function mayAsk() {
  const seat = frameNow().on_turn;
  return Boolean(game.live) && seat !== null && [null, seat].includes(game.viewer) && !isCovered();
}

function hintPanel() {
  const hint = answerNow("hint");
  if (!mayAsk()) return note("Hints are for a turn whose hand you can see.");
  if (!hint || hint.failure) {
    return [
      hint && html("p", { class: "objection" }, `No hint: ${hint.failure}`),
      note("A hint ranks the turns from what the seat on turn knows."),
      button("Get a hint", "hint", { id: "get-hint", class: "primary" }),
    ];
  }
  if (!hint.turns) return progress("Rating the turns", null);
  const network = hint.networks[look.network] ?? hint.networks[0];
  const titles = ["Turn", "Wins", "Margin", network && "Policy"].filter(Boolean);
  return [
    html(
      "table",
      { class: "hints" },
      html("thead", {}, html("tr", {}, titles.map((title) => html("th", { scope: "col" }, title)))),
      html("tbody", {}, hint.turns.map((turn, place) => hintLine(turn, network?.turns[place]))),
    ),
    !hint.is_done && progress("Searching", null),
    network && networkOpinion(network, hint.networks),
    hint.network_failures.map((failure) => html("p", { class: "objection" }, failure)),
    note(
      html("bdi", {}, hint.agent),
      hint.playouts
        ? ` chose the first turn by search, and then rated each with ${hint.playouts} fresh playouts, so close turns may seem out of order. Ranges are 95% intervals; a turn without one was not searched.`
        : " gives its own opinion, without search.",
      ` ${game.margin_note}`,
      network &&
        " Policy is the probability that the network plays the turn, in any order of cards that leaves the same table." +
          " Its value is the training reward that it still expects.",
    ),
  ];
}

function hintLine(turn, policy) {
  const shown = turnOnTable();
  const figure = (words, ends, scale, digits) =>
    html("td", {}, words, html("small", {}, ends ? interval(scale * ends[0], scale * ends[1], digits) : "\u00a0"));
  const licence = turn.licence_gain ? `, licence ${signed(turn.licence_gain)}` : "";
  const haul = turn.catches && html("small", {}, `catches ${signed(turn.worth)}${licence}`);
  return html(
    "tr",
    { class: classes({ lit: shown && turnText(shown) === turnText(turn) }), ...does("showHinted", turnText(turn)) },
    html("th", { scope: "row" }, html("button", {}, turnWords(turn), haul)),
    figure(percent(turn.win), turn.win_range, 100, 0),
    figure(signed(turn.margin, 1), turn.margin_range, 1, 1),
    isGiven(policy) && html("td", {}, percent(policy)),
  );
}

function networkOpinion(network, networks) {
  const names = networks.map(({ name }) => name);
  const choice = (each, index) =>
    html("button", { "aria-pressed": String(each === network), ...does("pickNetwork", index) }, nameLabel(each.name, names));
  const line = ({ card, row, probability }) =>
    html("li", {}, turnWords({ cards: [card], row }), bar(probability), html("span", {}, percent(probability)));
  return html(
    "section",
    { class: "opinion" },
    networks.length > 1 && html("div", { class: "choices", role: "group", "aria-label": "Network" }, networks.map(choice)),
    html(
      "h2",
      {},
      html("span", { class: "who" }, nameLabel(network.name, names), "on its first card"),
      html("small", {}, `value ${signed(network.value, 2)}`),
    ),
    html("ol", {}, network.first_cards.filter(({ probability }) => probability >= 0.005).map(line)),
  );
}

Object.assign(commands, {
  hint() {
    if (!mayAsk()) return;
    const hint = answerNow("hint");
    look.tab = "hint";
    if (!hint || hint.failure) send("ask", { question: "hint", number: look.at });
    return "hint-panel";
  },
  showHinted(text) {
    bringTableIntoSight();
    if (!isChoosing()) {
      look.instead = text;
      return;
    }
    draftTurn(game.live.choices.find((choice) => turnText(choice) === text));
    return "confirm";
  },
  /** Confirm the draft, or without one lay the best turn of an open hint. */
  enter() {
    const best = look.tab === "hint" && answerNow("hint")?.turns?.[0];
    return best && isChoosing() && !look.slots.length ? commands.showHinted(turnText(best)) : commands.confirm();
  },
  pickNetwork(index) {
    look.network = index;
  },
});
