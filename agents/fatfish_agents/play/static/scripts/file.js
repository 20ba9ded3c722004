// The games of a file: a list that the server sorts and hands out a page at a time, and the way from game to game.

const FILE_COLUMNS = {
  game: { title: "Game", meaning: "By the place in the file" },
  players: { title: "Players", meaning: "By the names, from seat 0 on" },
  result: { title: "Result", meaning: "By the winner's lead", falls: true },
  lost: { title: "Points lost", meaning: "By the most points that a seat lost", falls: true },
};

/** For a game of the file, the `previous` and the `next` one, and the page of the `list` that it is on. */
let neighbours = null;

function showFile() {
  game = null;
  listen("file", { start: look.list, sort: look.sort }, (file) => {
    fill("file", fileHeading(file), fileTable(file), pager(file), fileNote(file));
    draw();
  });
}

function fileHeading({ name, count, is_read: isRead, failure, judged }) {
  const field = html("input", { name: "game", type: "number", min: 0, max: count - 1, required: true, placeholder: "Go to game", "aria-label": "Go to game" });
  const jump = html("form", {}, field);
  return [
    html("h2", {}, nameLabel(name), html("small", {}, counted(count, "game"), !isRead && " so far"), jump),
    html(
      "div",
      { class: "status" },
      failure && html("p", { class: "objection" }, sentence(failure)),
      judged !== null && judged < count && progress("Judging all games. The order is that of the judged ones.", judged / count),
    ),
  ];
}

function fileTable({ games }) {
  const sort = look.sort ?? "game";
  const heading = ([column, { title, meaning, falls }]) => {
    const order = { [column]: "ascending", [`-${column}`]: "descending" }[sort];
    const willFall = order ? order === "ascending" : falls;
    const href = addressOf({ list: 0, sort: willFall ? `-${column}` : column });
    return html("th", { scope: "col", "aria-sort": order }, html("a", { href, title: meaning }, title));
  };
  return html("table", {}, html("thead", {}, html("tr", {}, Object.entries(FILE_COLUMNS).map(heading))), games.map(fileGame));
}

/** Return a game's part of the table, with a line for each seat. */
function fileGame({ game: id, names, scores, winners: best, lost }) {
  const title = html("a", { href: addressOf({ game: id }), "aria-label": `Game ${id}` }, id);
  const line = (score, seat) =>
    html(
      "tr",
      { class: classes({ lit: best.includes(seat) }) },
      seat === 0 && html("th", { scope: "rowgroup", rowspan: names.length }, title, !best.length && html("small", {}, "unfinished")),
      html("td", {}, seatLabel(seat, names)),
      html("td", {}, number(score)),
      html("td", { class: "lost" }, lost === null ? "\u2026" : isGiven(lost[seat]) && number(lost[seat], 1)),
    );
  return html("tbody", does("openGame", id), scores.map(line));
}

function pager({ start, games, count, page_size: size }) {
  const step = (label, list, isThere) => link(label, isThere && addressOf({ list }));
  return html(
    "nav",
    { "aria-label": "Pages" },
    step("Previous", Math.max(0, start - size), start > 0),
    html("span", {}, `${number(start + 1)} to ${number(start + games.length)} of ${number(count)}`),
    step("Next", start + size, start + size < count),
  );
}

function fileNote({ judge }) {
  return html(
    "p",
    { class: "note" },
    "Points lost: the margin that a seat's turns gave up against the best ones, in the opinion of ",
    html("bdi", {}, judge),
    " without search. The sum runs high, because the judge's own errors count as losses. A game's review searches, and so differs.",
  );
}

async function findNeighbours() {
  const { id } = look;
  neighbours = { list: 0 };
  const found = await request(urlOf(`file/${game.live.file_game}`, { sort: look.sort })).catch(complain);
  if (!found || look.id !== id) return;
  neighbours = found;
  draw();
}

function fileLinks() {
  const step = (label, id, words) => link(label, isGiven(id) && addressOf({ game: id, tab: look.tab }), { "aria-label": words, title: words });
  return [
    step("\u2039", neighbours.previous, "The previous game"),
    link(`Game ${game.live.file_game}`, addressOf({ list: neighbours.list }), { id: "to-list", title: "Back to the list" }),
    step("\u203a", neighbours.next, "The next game"),
  ];
}

commands.openGame = (id) => {
  location.hash = addressOf({ game: id });
};
