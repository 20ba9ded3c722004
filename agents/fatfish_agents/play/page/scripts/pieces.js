// Cards, seats and numbers, as every part of the page shows them. A card is its notation, such as "R3".

const COLOUR_NAMES = { R: "red", Y: "yellow", G: "green", B: "blue", P: "purple" };

const colourOf = (card) => card[0];
const spoken = (card) => (card ? `${COLOUR_NAMES[colourOf(card)]} ${card.slice(1)}` : "hidden card");
const counted = (count, one, many = `${one}s`) => `${count} ${count === 1 ? one : many}`;
const listed = (words, type = "conjunction") => new Intl.ListFormat("en-GB", { type }).format(words);
const percent = (share) => `${Math.round(100 * share)}%`;
const licenceName = (name) => name.replaceAll("_", " ");

function number(value, digits = 0, signDisplay = "negative") {
  const settings = { minimumFractionDigits: digits, maximumFractionDigits: digits, signDisplay };
  return value.toLocaleString("en", settings).replace("-", "\u2212");
}

const signed = (value, digits = 0) => number(value, digits, "exceptZero");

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
function withChips(sentence) {
  return sentence.split(/\b([RYGBP][1-6])\b/).map((part, index) => (index % 2 ? chip(part) : part));
}

const seatName = (seat) => game.names[seat] || `Seat ${seat}`;

function seatBadge(seat) {
  return html("span", { class: `badge seat-${seat}`, role: "img", "aria-label": `seat ${seat}` }, seat);
}

/** Return a seat's number and name. A long name is cut short, and shown whole as a tooltip. */
function seatLabel(seat) {
  const name = html("bdi", { class: "name", title: seatName(seat) }, seatName(seat));
  return html("span", { class: "who" }, seatBadge(seat), name);
}

/** Return several seats: one by name, more by their numbers. */
function seatLabels(seats) {
  return seats.length === 1 ? seatLabel(seats[0]) : seats.map(seatBadge);
}

function progress(label, share) {
  return html("label", { class: "progress" }, label, html("progress", { value: share }));
}
