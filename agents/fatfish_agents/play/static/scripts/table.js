// The table: seats, rows, the reserve, licences and, at the end, the parts of the scores.

function drawTable() {
  const frame = frameNow();
  byId("table").className = classes({ "has-licences": game.licences.length, "shows-result": showsResult(), "is-over": isOver(frame) });
  byId("seats").dataset.count = frame.seats.length;
  fill("seats", frame.seats.map(seatTile));
  fill("stock", stock(frame));
  fill("rows", showsResult() ? scoreTable(frame) : frame.rows.map(rowTile));
  fill("licences", game.licences.map(licenceTile));
}

/** Return the scores and the licences' holders after the turn that lies on the table. A draft does not count yet. */
const standings = () => turnOnTable()?.after ?? frameNow().standings;

function seatTile(player, seat) {
  const frame = frameNow();
  const held = handNow(seat).filter(({ isLaid }) => !isLaid);
  const cards = held.map(({ card }) => html("span", { class: "small-card" }, cardPicture(card), chip(card)));
  const pile = html("span", { class: "pile", title: "Cards in the pile" }, html("span", {}, "pile "), player.pile);
  const isOnTurn = seat === frame.on_turn;
  return html(
    "li",
    { class: classes({ seat: true, lit: isOnTurn || player.wins }), "aria-current": isOnTurn && "true" },
    seatLabel(seat),
    html("b", { class: "score" }, html("span", { class: "unseen-text" }, "score "), number(standings().scores[seat])),
    isOver(frame) ? player.wins && html("span", { class: "pile" }, "wins") : [html("span", { class: "cards" }, cards), pile],
    !isOver(frame) && html("span", { class: "last" }, lastTurn(seat)),
  );
}

/** Return a seat's latest turn in brief: its cards, and their row or what they caught. */
function lastTurn(seat) {
  const shown = seat === frameNow().on_turn && turnOnTable();
  const turn = shown?.after ? shown : game.turns.slice(0, look.at).findLast((each) => each.seat === seat);
  if (!turn?.cards.length) return null;
  const place = html("span", { role: "img", "aria-label": `on row ${turn.row}` }, `\u2192${turn.row}`);
  return [html("span", { class: "label" }, "laid"), turn.cards.map(chip), turn.catches ? pointsMark(turn.worth) : place];
}

function stock(frame) {
  const holder = frame.seats.findIndex((player) => player.fiasco);
  const item = (picture, ...words) => html("p", {}, picture, html("span", {}, words));
  return [
    item(frame.reserve > 0 && cardPicture(null, "the reserve"), `Reserve ${frame.reserve}`),
    holder >= 0 && item(cardPicture("fiasco", "the fiasco card"), "Fiasco ", seatBadge(holder)),
  ];
}

function rowTile(row, index) {
  if (!row.cards.length) return html("div", { class: "row closed" }, `Row ${index} is closed`);
  const turn = turnOnTable()?.row === index ? turnOnTable() : null;
  const cards = [...row.cards, ...(turn?.cards ?? [])];
  const isPicking = isChoosing() && look.picked !== null;
  const isLegal = isPicking && rowsFor(look.picked).includes(index);
  const kinds = { row: true, legal: isLegal, barred: isPicking && !isLegal, [turn?.kind]: turn };
  const words = rowWords(row, index, turn);
  const target = {
    id: `row-${index}`,
    class: "target",
    "aria-label": `Lay on row ${index}, which ends in ${spoken(cards.at(-1))}: ${words.join(", ")}`,
    "aria-disabled": !isLegal && "true",
    ...does("pickRow", index),
  };
  return html(
    "div",
    { class: `${classes(kinds)} ends-${colourOf(cards.at(-1))}`, role: "group", "aria-label": `Row ${index}` },
    html("p", {}, html("b", {}, `Row ${index}`), words.map((line, n) => html(n ? "em" : "span", {}, line))),
    range(game.rules.catch_size).map((place) => rowPlace(cards[place], place, place - row.cards.length, turn)),
    isPicking && html("button", target),
  );
}

/** Return a row's worth, and what it offers to the seat that is choosing. */
function rowWords(row, index, turn) {
  const licence = (choice) => (choice.licence_gain ? [`licence ${signed(choice.licence_gain)}`] : []);
  if (turn?.catches) return ["caught", `worth ${signed(turn.worth)}`, ...licence(turn)];
  const worth = `worth ${number((turn ?? row).worth)}`;
  const offer = isChoosing() && bestCatch(index);
  return offer ? [worth, `can catch ${signed(offer.worth)}`, ...licence(offer)] : [worth];
}

/** Return one place of a row. `order` counts from the first card of the turn on the table. */
function rowPlace(card, place, order, turn) {
  if (!card) return html("span", { class: "place empty" }, place === game.rules.catch_size - 1 && "catch");
  const mark = turn?.catches && pointsMark(turn.plus[place] ? valueOf(card) : -valueOf(card));
  if (order < 0) return html("span", { class: "place" }, cardPicture(card), mark);
  const delay = turn.kind === "played" && look.follows ? order : 0;
  const attributes = { class: "place fresh", style: `--order: ${delay}`, "data-key": `${look.at} ${card}` };
  return html("span", attributes, cardPicture(card), mark);
}

function licenceTile(licence, place) {
  const standing = standings().licences[place];
  return html(
    "li",
    { class: classes({ held: standing.holders.length }) },
    html("b", { class: "points" }, signed(licence.points)),
    html("b", { class: "title", title: licence.name }, licenceName(licence.name)),
    html("span", { class: "standing" }, standingWords(standing)),
    html("span", { class: "holders" }, standing.holders.map(seatBadge)),
    html("p", {}, licence.sentence),
  );
}

function standingWords({ holders, leaders, figure }) {
  if (holders.length) return ["Held by ", seatLabels(holders), figure !== null && ` with ${number(figure)}`];
  if (!leaders.length) return "Nobody holds it";
  if (leaders.length === game.names.length) return `All are level at ${figure}`;
  return [seatLabels(leaders), ` ${leaders.length > 1 ? "lead" : "leads"} with ${figure}`];
}

function scoreTable(frame) {
  const parts = { plus: "Plus", minus: "Minus", licences: "Licences", fiasco: "Fiasco" };
  if (!game.licences.length) delete parts.licences;
  if (!frame.seats.some((player) => player.fiasco)) delete parts.fiasco;
  const { scores } = frame.standings;
  const ranking = range(scores.length).sort((a, b) => scores[b] - scores[a]);
  const line = (seat) =>
    html(
      "tr",
      { class: classes({ lit: frame.seats[seat].wins }) },
      html("th", { scope: "row" }, seatLabel(seat)),
      Object.keys(parts).map((part) => html("td", {}, signed(frame.seats[seat][part]))),
      html("td", {}, html("b", {}, number(scores[seat]))),
    );
  const titles = [isOver(frame) ? "Result" : "So far", ...Object.values(parts), "Score"].map((title) => html("th", { scope: "col" }, title));
  const table = html("table", {}, html("thead", {}, html("tr", {}, titles)), html("tbody", {}, ranking.map(line)));
  return html("div", { id: "result" }, table);
}
