// The start screen: a form for a new game, the games on the server, and the rules.

const BY_NAME = "names";
const PERSON = "person";

/** What the server offers. */
let offer = null;

async function showStart() {
  listening.abort();
  game = null;
  look = { ...FIRST_LOOK };
  try {
    const isFirst = !offer;
    offer = await ask("offer");
    if (isFirst) buildForm();
  } catch (error) {
    complain(error);
    return;
  }
  fill("primer", rulesText(offer.rules));
  fill("games", offer.games.length > 0 && [html("h2", {}, "Your games"), html("ul", {}, offer.games.map(gameItem))]);
  draw();
}

const option = (value, label, isSelected) => html("option", { value, selected: isSelected }, label);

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

function licenceBox({ name, points, sentence }, checked) {
  const words = html("span", {}, html("b", {}, `${licenceName(name)} ${signed(points)}`), html("small", {}, sentence));
  return html("label", {}, html("input", { type: "checkbox", value: name, checked }), words);
}

function seatField({ name, agent }, seat) {
  const agents = offer.agents.map((each, index) => option(index, each, each === agent));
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
    return value === PERSON ? { person: field.querySelector("input").value } : { agent: offer.agents[value] };
  };
  const count = byId("licence-count").value;
  const names = [...byId("licence-pool").querySelectorAll(":checked")].map((box) => box.value);
  const seats = seatFields().filter((field) => !field.hidden).map(player);
  byId("deal").ariaBusy = "true";
  await openNew("games", { seats, licences: count === BY_NAME ? names : Number(count) });
  byId("deal").ariaBusy = null;
}

function gameItem({ id, names, status }) {
  const title = names.map((name, seat) => name || `Seat ${seat}`).join(", ");
  return html(
    "li",
    {},
    html("a", { href: `#game=${id}&turn=9999&follow=1`, title }, html("bdi", { class: "name" }, title), html("small", {}, status)),
    html("button", { "aria-label": `Close the game of ${title}`, ...does("closeGame", id) }, "Close"),
  );
}

commands.closeGame = (id) => void exclusively(() => ask(`games/${id}`, null, { method: "DELETE" }).then(showStart));
