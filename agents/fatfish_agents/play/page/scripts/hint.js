// The hint: the best turns by playouts, and what a network makes of the position.

const hintNow = () => (isHandingOver() ? undefined : game.live?.hints[look.at]);

function mayHint() {
  const seat = frameNow().on_turn;
  return Boolean(game.live) && seat !== null && [null, seat].includes(game.viewer);
}

function hintPanel() {
  const hint = hintNow();
  if (!mayHint()) return html("p", { class: "note" }, "Hints are for a turn whose hand you can see.");
  if (!hint || hint.failure) {
    return [
      hint ? html("p", { class: "objection" }, `No hint: ${hint.failure}`) : null,
      html("p", { class: "note" }, "A hint ranks the turns from what the seat on turn knows."),
      button("Get a hint", "hint", { id: "get-hint", class: "primary" }),
    ];
  }
  if (!hint.turns) return progress("Playing the turns out", null);
  const network = hint.networks[look.network] ?? hint.networks[0];
  const titles = ["Turn", "Wins", "Margin", network && "Policy"].filter(Boolean);
  return [
    html(
      "table",
      { class: "hints" },
      html("thead", {}, html("tr", {}, titles.map((title) => html("th", { scope: "col" }, title)))),
      html("tbody", {}, hint.turns.map((turn, place) => hintLine(turn, place, network))),
    ),
    network && networkOpinion(network, hint.networks),
    hint.network_failures.map((failure) => html("p", { class: "objection" }, failure)),
    html(
      "p",
      { class: "note" },
      html("bdi", {}, hint.agent),
      ` played each turn out ${hint.playouts} times, on random unseen cards. Ranges are 95% intervals. ${game.margin_note}`,
      network &&
        " Policy is the probability that the network plays the turn, in any order of cards that leaves the same table." +
          " Its value is the training reward that it still expects.",
    ),
  ];
}

function hintLine(turn, place, network) {
  const shown = turnOnTable();
  const isShown = shown?.row === turn.row && String(shown.cards) === String(turn.cards);
  const figure = (value, low, high) => html("td", {}, value, html("small", {}, `${low} to ${high}`));
  const licence = turn.licence_gain ? `, licence ${signed(turn.licence_gain)}` : "";
  const haul = turn.catches && html("small", {}, `catches ${signed(turn.worth)}${licence}`);
  return html(
    "tr",
    { class: classes({ lit: isShown }), ...does("showHinted", place) },
    html("th", { scope: "row" }, html("button", {}, turnWords(turn), haul)),
    figure(percent(turn.win_chance), Math.round(100 * turn.win_chance_low), Math.round(100 * turn.win_chance_high)),
    figure(signed(turn.margin, 1), number(turn.margin_low), number(turn.margin_high)),
    network && html("td", {}, percent(network.turns[place])),
  );
}

function networkOpinion(network, networks) {
  const choice = (each, index) =>
    html(
      "button",
      { "aria-pressed": String(each === network), ...does("pickNetwork", index) },
      html("bdi", { class: "name", title: each.name }, each.name),
    );
  const bar = ({ card, row, probability }) =>
    html(
      "li",
      {},
      turnWords({ cards: [card], row }),
      html("span", { class: "bar", style: `--share: ${probability}` }),
      html("span", {}, percent(probability)),
    );
  return html(
    "section",
    { class: "opinion" },
    networks.length > 1 && html("div", { class: "choices", role: "group", "aria-label": "Network" }, networks.map(choice)),
    html(
      "h2",
      {},
      html("span", { class: "who" }, html("bdi", { class: "name" }, network.name), "on its first card"),
      html("small", {}, `value ${signed(network.value, 2)}`),
    ),
    html("ol", {}, network.first_cards.filter(({ probability }) => probability >= 0.005).map(bar)),
  );
}

Object.assign(commands, {
  hint() {
    if (!mayHint()) return;
    look.tab = "hint";
    if (!hintNow() || hintNow().failure) send("hint", { number: look.at });
    return "hint-panel";
  },
  showHinted(place) {
    bringTableIntoSight();
    if (isChoosing()) draftTurn(hintNow().turns[place]);
    else look.instead = place;
  },
  pickNetwork(index) {
    look.network = index;
  },
});
