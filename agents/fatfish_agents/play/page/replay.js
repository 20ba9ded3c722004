"use strict";
// Text from the record is only ever set as textContent. The shapes are markup that Python has escaped.
const byId = (id) => document.getElementById(id);
const { shapes, frames, scores, names, turns, note } = JSON.parse(byId("data").textContent);
const last = frames.length - 1;
const paints = ["#ffd166", "#6fd3ff", "#ff9ecb", "#8fe388", "#c9a7ff", "#fffdf7"];
const chart = byId("chart"), slider = byId("slider");
let step = 0;

function add(parent, tag, attributes = {}, text = "") {
  const child = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  child.textContent = text;
  return parent.appendChild(child);
}

const plot = { left: 34, right: 340, top: 12, bottom: 166 };
const low = Math.min(0, ...scores.flat()), high = Math.max(10, ...scores.flat());
const x = (at) => plot.left + ((plot.right - plot.left) * at) / Math.max(last, 1);
const y = (score) => plot.bottom - ((plot.bottom - plot.top) * (score - low)) / (high - low);

function drawChart() {
  const tick = 10 * Math.ceil((high - low) / 60);
  for (let score = tick * Math.ceil(low / tick); score <= high; score += tick) {
    add(chart, "path", { d: `M${plot.left} ${y(score)}H${plot.right}`, stroke: "#256d88" });
    add(chart, "text", { x: plot.left - 6, y: y(score) + 4, fill: "#a9cbd7", "text-anchor": "end" }, score);
  }
  add(chart, "text", { x: 187, y: 183, fill: "#a9cbd7", "text-anchor": "middle" }, "score by step");
  names.forEach((name, seat) => {
    const d = `M${x(0)} ${y(0)}` + scores.map((all, at) => `H${x(at)}V${y(all[seat])}`).join("");
    add(chart, "path", { d, class: "score", fill: "none", stroke: paints[seat], "stroke-width": 2 });
    add(byId("legend"), "li", { style: `color:${paints[seat]}` }, `Seat ${seat} ${name}`.trim());
  });
  let above = 0; // Each line ends in its seat's number, moved down where two would overlap.
  for (const seat of [...names.keys()].sort((a, b) => scores[last][b] - scores[last][a])) {
    above = Math.max(above + 10, y(scores[last][seat]) + 4);
    add(chart, "text", { x: plot.right + 5, y: above, fill: paints[seat] }, seat);
  }
  for (const { end, seat } of turns.filter((turn) => turn.costly)) {
    add(chart, "circle", { cx: x(end), cy: y(scores[end][seat]), r: 4, fill: "#ff7b6b", stroke: paints[seat] });
  }
  return add(chart, "path", { stroke: "#fffdf7", "stroke-dasharray": "3 3" });
}

function listTurn(turn) {
  const item = add(byId("turns"), "li", { class: turn.costly ? "costly" : "" });
  add(item, "b", { style: `color:${paints[turn.seat]}` }, `Seat ${turn.seat} `);
  add(item, "span", {}, turn.told);
  if (turn.verdict) add(item, "small", {}, turn.verdict);
  item.onclick = () => show(turn.start);
  return item;
}

function show(wanted) {
  slider.value = step = Math.max(0, Math.min(last, wanted));
  byId("table").innerHTML = frames[step].map((shape) => shapes[shape]).join("");
  byId("step").textContent = `step ${step} of ${last}`;
  cursor.setAttribute("d", `M${x(step)} ${plot.top}V${plot.bottom}`);
  turns.forEach((turn, index) => {
    const item = items[index], list = item.parentNode;
    if (item.classList.toggle("current", turn.start <= step && step < turn.end)) {
      list.scrollTop = item.offsetTop - (list.clientHeight - item.clientHeight) / 2;
    }
  });
}

const keys = {
  ArrowLeft: () => step - 1,
  ArrowRight: () => step + 1,
  ArrowUp: () => turns.findLast((turn) => turn.start < step)?.start ?? 0,
  ArrowDown: () => turns.find((turn) => turn.end > step)?.end ?? last,
  Home: () => 0,
  End: () => last,
};
document.onkeydown = (event) => {
  if (!(event.key in keys) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  show(keys[event.key]());
};
chart.onclick = (event) => {
  const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(chart.getScreenCTM().inverse());
  show(Math.round(((point.x - plot.left) / (plot.right - plot.left)) * last));
};
slider.max = last;
slider.oninput = () => show(Number(slider.value));
byId("back").onclick = () => show(step - 1);
byId("forward").onclick = () => show(step + 1);
byId("note").textContent = note;
const cursor = drawChart(), items = turns.map(listTurn);
show(0);
