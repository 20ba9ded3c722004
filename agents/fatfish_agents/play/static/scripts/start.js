// The start screen: a form for a new game, the games on the server, and the rules.

const BY_NAME = "names";
const PERSON = "person";
const AGENT = "agent:";
const LONGEST_OPTION = 30;

/** What the server offers for a new game, and the games that it holds. */
let offer = null;
let hostedGames = [];

function showStart() {
  game = null;
  look = { ...FIRST_LOOK, sort: look.sort };
  listen("offer", {}, (news) => {
    hostedGames = news.games;
    if (!offer) {
      offer = news;
      buildForm();
    }
    fill("primer", rulesText(offer.rules));
    fill("games", hostedGames.length > 0 && [html("h2", {}, "Your games"), html("ul", {}, hostedGames.map(gameItem))]);
    draw();
  });
}

const option = (value, label, isSelected) => html("option", { value, selected: isSelected }, label);

/** Return a name for a menu, which would cut it at its end. */
function optionLabel(name) {
  const kept = LONGEST_OPTION / 2;
  return name.length > LONGEST_OPTION ? `${name.slice(0, kept - 1)}\u2026${name.slice(-kept)}` : name;
}

function buildForm() {
  const isNamed = Array.isArray(offer.licences);
  const counts = range(offer.most_licences + 1);
  fill("players", offer.sizes.map((size) => option(size, size, size === offer.players)));
  fill(
    "licence-count",
    counts.map((count) => option(count, count ? `${count} at random` : "None", count === offer.licences)),
    option(BY_NAME, "Choose them", isNamed),
  );
  byId("licence-pool").append(...offer.pool.map((each) => licenceBox(each, isNamed && offer.licences.includes(each.name))));
  byId("line-up").append(...offer.seats.map(seatField));
  showFields();
}

function licenceBox({ name, points, sentence: rule }, checked) {
  const words = html("span", {}, html("b", {}, `${licenceName(name)} ${signed(points)}`), html("small", {}, rule));
  return html("label", {}, html("input", { type: "checkbox", value: name, checked }), words);
}

function seatField({ name, agent }, seat) {
  const agents = offer.agents.map((each) => option(AGENT + each, optionLabel(each), each === agent));
  return html(
    "div",
    { class: "seat-field" },
    seatBadge(seat),
    html("select", { "aria-label": `Who plays seat ${seat}` }, option(PERSON, "A person", agent === null), agents),
    html("input", { "aria-label": `The name at seat ${seat}`, value: agent === null && name, placeholder: "Name" }),
  );
}

const seatFields = () => [...byId("line-up").querySelectorAll(".seat-field")];

function showFields() {
  byId("licence-pool").hidden = byId("licence-count").value !== BY_NAME;
  seatFields().forEach((field, seat) => {
    field.hidden = seat >= Number(byId("players").value);
    field.querySelector("input").hidden = field.querySelector("select").value !== PERSON;
  });
}

async function deal(event) {
  event.preventDefault();
  const player = (field) => {
    const { value } = field.querySelector("select");
    return value === PERSON ? { person: field.querySelector("input").value } : { agent: value.slice(AGENT.length) };
  };
  const count = byId("licence-count").value;
  const names = [...byId("licence-pool").querySelectorAll(":checked")].map((box) => box.value);
  const seats = seatFields().filter((field) => !field.hidden).map(player);
  byId("deal").ariaBusy = "true";
  await openNew("games", { seats, licences: count === BY_NAME ? names : Number(count) });
  byId("deal").ariaBusy = null;
}

function gameItem({ id, names, scores, stage, is_what_if: isWhatIf, laid, cards, began }) {
  const time = new Date(1000 * began).toLocaleString([], { weekday: "short", hour: "numeric", minute: "2-digit", second: "2-digit" });
  const player = (score, seat) => html("span", { class: "player" }, seatLabel(seat, names), html("b", {}, number(score)));
  const status = html("small", {}, isWhatIf && whatIfTag(), ` ${sentence(`${stage}, ${laid} of ${cards} cards laid`)} Began ${time}`);
  return html(
    "li",
    {},
    html("a", { href: addressOf({ game: id, turn: 9999, follow: 1 }) }, scores.map(player), status),
    html("button", { "aria-label": `Close the game that began ${time}`, ...does("closeGame", id) }, "Close"),
  );
}

commands.closeGame = (id) => {
  const { stage, is_saved: isSaved } = hostedGames.find((each) => each.id === id);
  const warnings = [stage === "under way" && "It is still under way.", !isSaved && "It is not saved in any file."].filter(Boolean);
  if (warnings.length && !window.confirm(`Close this game for good? ${warnings.join(" ")}`)) return;
  exclusively(() => request(urlOf(`games/${id}`), { method: "DELETE" }).then(showStart));
};
