// Cards, seats and numbers, as every part of the page shows them. A card is its notation, such as "R3".

const COLOUR_NAMES = { R: "red", Y: "yellow", G: "green", B: "blue", P: "purple" };
/** How many letters of a name are never cut, and how many it takes to be worth cutting. */
const KEPT_LETTERS = 6;
const CUT_LETTERS = 3;

const colourOf = (card) => card[0];
const valueOf = (card) => Number(card[1]);
const valuesIn = (rules) => rules.copies.flatMap((count, index) => (count ? index + 1 : []));
const spoken = (card) => (card ? `${COLOUR_NAMES[colourOf(card)]} ${card.slice(1)}` : "hidden card");
const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
const listed = (words, type = "conjunction") => new Intl.ListFormat("en-GB", { type }).format(words);
const percent = (share) => `${Math.round(100 * share)}%`;
const licenceName = (name) => name.replaceAll("_", " ");
const sentence = (words) => `${words[0].toUpperCase()}${words.slice(1).replace(/\.$/, "")}.`;
const note = (...words) => html("p", { class: "note" }, words);
const bar = (share) => html("span", { class: "bar", style: `--share: ${share}` });

function number(value, digits = 0, signDisplay = "negative") {
  const settings = { minimumFractionDigits: digits, maximumFractionDigits: digits, signDisplay };
  return value.toLocaleString("en", settings).replace("-", "\u2212");
}

const signed = (value, digits = 0) => number(value, digits, "exceptZero");

/** Return an interval in words. It is rounded outwards, so that it holds its figure at the same digits. */
function interval(low, high, digits = 0) {
  const scale = 10 ** digits;
  return `${number(Math.floor(low * scale) / scale, digits)} to ${number(Math.ceil(high * scale) / scale, digits)}`;
}

const pointsMark = (points) => html("i", { class: points > 0 ? "plus" : "minus" }, signed(points));

/** Return the picture of a card, of a card's back for null, or of another face in the artwork. */
function cardPicture(card, label = spoken(card)) {
  const face = svg("use", { href: `#fatfish-${card ?? "back"}` });
  return svg("svg", { class: "card", viewBox: "0 0 60 80", role: "img", "aria-label": label }, face);
}

/** Return a card as a small coloured label, for running text and narrow places. */
function chip(card) {
  const attributes = { class: `chip ${card ? colourOf(card) : "back"}`, role: "img", "aria-label": spoken(card) };
  return html("span", attributes, card);
}

function turnWords({ cards, row }) {
  return html("span", { class: "turn-words" }, cards.map(chip), " ", html("span", {}, `on row ${row}`));
}

/** Return one of the server's sentences, which name no player, with its cards as chips. */
function withChips(words) {
  return words.split(/\b([RYGBP][1-6])\b/).map((part, index) => (index % 2 ? chip(part) : part));
}

/** Return how many letters two names share at their ends. */
function sharedEnding(one, other) {
  const backwards = [...other].reverse();
  const count = [...one].reverse().findIndex((letter, index) => letter !== backwards[index]);
  return Math.max(count, 0);
}

/** Return a name that gives way at its start and its end, and keeps the last letters in which it differs from `others`. */
function nameLabel(name, others = []) {
  const letters = [...name];
  const worthCutting = (count) => (count < CUT_LETTERS ? 0 : count);
  const end = letters.length - worthCutting(Math.max(0, ...others.map((other) => sharedEnding(name, other))));
  const start = worthCutting(end - KEPT_LETTERS);
  const part = (from, to, kind) => to > from && html("span", { class: kind }, letters.slice(from, to).join(""));
  return html("bdi", { class: "name", title: name }, part(0, start, "cut"), part(start, end), part(end, letters.length, "cut"));
}

function seatBadge(seat) {
  return html("span", { class: `badge seat-${seat}`, role: "img", "aria-label": `seat ${seat}` }, seat);
}

function seatLabel(seat, names = game.names) {
  return html("span", { class: "who" }, seatBadge(seat), nameLabel(names[seat] || `Seat ${seat}`, names));
}

/** Return several seats: one by name, more by their numbers. */
function seatLabels(seats) {
  return seats.length === 1 ? seatLabel(seats[0]) : seats.map(seatBadge);
}

function progress(label, share) {
  return html("label", { class: "progress" }, label, html("progress", { value: share }));
}
