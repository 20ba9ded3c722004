// The game from start to end: the chart of the scores, the list of turns and the slider.

const PLOT = { width: 320, height: 140, left: 30, right: 312, top: 8, bottom: 130 };
const DOT_REACH = 10;
const FEWEST_BANDS = 16;

function drawTimeline() {
  const frame = frameNow();
  const total = isRunning() || !latest() ? "" : ` of ${turnNumber(latest() - 1)}`;
  const place = turnNow() ? `Turn ${turnNumber(look.at)}${total}` : isOver(frame) ? "The end" : `Turn ${turnNumber(look.at)}`;
  const step = isGiven(turnNow()?.step) && html("small", { title: "For fatfish advise --step" }, ` step ${turnNow().step}`);
  fill("place", place, step);
  Object.assign(byId("slider"), { max: latest(), value: look.at, ariaValueText: place });
  byId("back").ariaDisabled = String(look.at === 0);
  byId("forward").ariaDisabled = String(look.at === latest());
}

/** While turns are shown one after another, neither the chart nor the list runs ahead of the table. */
const turnsShown = () => (look.follows ? game.turns.slice(0, look.at + 1) : game.turns);
const framesShown = () => game.frames.slice(0, turnsShown().length + 1);

/** Return the chart's scales. Turn n is the band from x(n) to x(n + 1). */
function chartScales() {
  const scores = framesShown().flatMap((frame) => frame.standings.scores);
  const low = Math.min(0, ...scores);
  const high = Math.max(10, ...scores);
  const bands = Math.max(framesShown().length, look.follows ? FEWEST_BANDS : 0);
  return {
    low,
    high,
    x: (turn) => PLOT.left + ((PLOT.right - PLOT.left) * turn) / bands,
    y: (score) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * (score - low)) / (high - low),
  };
}

function costlyDots({ x, y }) {
  const score = (frame, seat) => game.frames[frame].standings.scores[seat];
  return turnsShown().flatMap(({ seat, verdict }, n) =>
    verdict?.is_costly ? { turn: n, cx: x(n + 0.5), cy: y((score(n, seat) + score(n + 1, seat)) / 2) } : [],
  );
}

function chart() {
  const scales = chartScales();
  const { x, y, low, high } = scales;
  const tick = 5 * Math.ceil((high - low) / 25);
  const ticks = range(6).map((n) => tick * (Math.ceil(low / tick) + n)).filter((score) => score <= high);
  const line = (seat) => {
    const points = [...framesShown(), framesShown().at(-1)].map((frame, n) => `${x(n)},${y(frame.standings.scores[seat])}`);
    return svg("polyline", { class: `line seat-${seat}`, points: points.join(" ") });
  };
  return svg(
    "svg",
    { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img", "aria-label": "The scores, turn by turn" },
    svg("rect", { class: "cursor", x: x(look.at), width: x(1) - x(0), y: 0, height: PLOT.height }),
    ticks.map((score) => [
      svg("path", { class: "grid", d: `M${PLOT.left} ${y(score)}H${PLOT.right}` }),
      svg("text", { x: PLOT.left - 5, y: y(score) + 4 }, number(score)),
    ]),
    range(game.names.length).map(line),
    costlyDots(scales).map(({ cx, cy }) => svg("circle", { class: "dot", cx, cy, r: 4 })),
  );
}

/** Return the turn that a click on the chart means: that of the nearest dot within reach, else the one beneath. */
function turnAtPointer(event) {
  const toChart = byId("chart").firstChild.getScreenCTM().inverse();
  const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(toChart);
  const scales = chartScales();
  const distance = (dot) => Math.hypot(dot.cx - point.x, dot.cy - point.y);
  const [nearest] = costlyDots(scales).sort((a, b) => distance(a) - distance(b));
  if (nearest && distance(nearest) <= DOT_REACH) return nearest.turn;
  return Math.floor((point.x - PLOT.left) / (scales.x(1) - scales.x(0)));
}

function listItem(index, ...content) {
  const isCurrent = index === look.at;
  const attributes = { "aria-current": isCurrent && "step", tabindex: isCurrent ? 0 : -1, ...does("showTurn", index) };
  return html("li", {}, html("button", attributes, content));
}

function turnItem({ seat, told, verdict }, index) {
  const cost = verdict?.is_costly && html("b", { class: "cost", title: "A costly turn" }, signed(-verdict.cost, 1));
  return listItem(
    index,
    html("span", { class: "count" }, turnNumber(index)),
    seatBadge(seat),
    html("span", { class: "told" }, withChips(licenceName(told))),
    html("span", { class: "verdict" }, cost),
  );
}

/** Return the list's last line: the final licences and the result, or who is on turn. */
function lastItem() {
  const frame = game.frames.at(-1);
  if (!isOver(frame)) return listItem(latest(), html("span", { class: "told" }, seatLabel(frame.on_turn), " is on turn."));
  const awards = game.licences.map(({ kind, name, points }, place) => {
    const holders = seatLabels(frame.standings.licences[place].holders);
    return kind === "final" && html("span", {}, `${licenceName(name)} (${signed(points)}) goes to `, holders, ".");
  });
  return listItem(latest(), html("span", { class: "told ending" }, awards, html("b", {}, resultWords(frame))));
}

function drawTurns() {
  fill("chart", chart());
  fill("turns", turnsShown().map(turnItem), (!look.follows || look.at === latest()) && lastItem());
}

/** Scroll the list, and not the page, as little as it takes to show the current turn. */
function followInList() {
  const list = byId("turns");
  const item = list.children[look.at];
  if (!item || byId("turns-panel").hidden) return;
  const lowest = item.offsetTop + item.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), item.offsetTop);
  if (list.contains(document.activeElement)) item.firstChild.focus({ preventScroll: true });
}

function goTo(frame) {
  look.at = Math.max(0, Math.min(latest(), frame));
  look.follows = look.at === latest() && isRunning();
  look.instead = null;
}

Object.assign(commands, {
  goTo,
  goToEnd: () => goTo(latest()),
  stepBy: (turns) => goTo(look.at + turns),
  showTurn(index) {
    goTo(index);
    listedFrame = look.at; // the list must not move under the pointer
    bringTableIntoSight();
  },
});
