// What the page knows and where the reader is. The address holds the latter, so that a reload loses nothing.

/** A replay's file brings its game along. Without one, a server is behind the page. */
const embedded = JSON.parse(byId("data").textContent);

/**
 * The game as its viewer may know it, or null on the start screen. `frames[n]` is the table before `turns[n]`, and
 * the last frame is the table now. `live` is there only with a server.
 */
let game = null;

const FIRST_LOOK = {
  id: null, // of the game on the server
  seat: null, // which of several people is at the screen
  at: 0, // the frame on the table
  follows: false, // whether new turns are shown as they come
  tab: "turns",
  instead: null, // what lies on the table in place of the turn played: "better", or a hinted turn's place
  slots: [], // the hand's places of the cards laid but not confirmed
  row: null, // where they lie
  picked: null, // the slot of a card that waits for a row
  network: 0, // whose opinion the hint shows
};
let look = { ...FIRST_LOOK };

const latest = () => game.turns.length;
const frameNow = () => game.frames[look.at];
const turnNow = () => game.turns[look.at];
const turnNumber = (index) => index + 1 + (game.live?.origin?.first_turn ?? 0);
const isOver = (frame) => frame.on_turn === null;
const winners = (frame) => range(frame.seats.length).filter((seat) => frame.seats[seat].wins);
const isChoosing = () => look.at === latest() && game.live?.choices.length > 0;

/** Whether another person is on turn at this screen, so that no hand may show. */
function isHandingOver() {
  const seat = game.frames.at(-1).on_turn;
  return game.viewer !== null && seat !== game.viewer && Boolean(game.live?.people.includes(seat));
}

function visibleHand(seat) {
  return frameNow().seats[seat].hand.map((card) => (isHandingOver() ? null : card));
}

/** Return the cards that lie on a row on top of the frame: the draft, the turn played, or one in its place. */
function turnOnTable() {
  if (isChoosing()) return look.slots.length ? { ...draftedChoice(), kind: "draft" } : null;
  const other = look.instead === "better" ? turnNow()?.verdict?.better : hintNow()?.turns?.[look.instead];
  if (other) return { ...other, kind: look.instead === "better" ? "better" : "hinted" };
  return turnNow()?.cards.length ? { ...turnNow(), kind: "played" } : null;
}

function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const whole = (name) => (/^\d{1,4}$/.test(fields.get(name)) ? Number(fields.get(name)) : null);
  return {
    ...FIRST_LOOK,
    id: fields.get("game"),
    seat: whole("seat"),
    at: whole("turn") ?? 0,
    follows: fields.has("follow"),
    tab: fields.get("tab") ?? "turns",
    instead: fields.get("instead") === "better" ? "better" : whole("instead"),
    slots: [...(fields.get("laid") ?? "")].map(Number),
    row: whole("row"),
    network: whole("network") ?? 0,
  };
}

function writeAddress() {
  const fields = {
    game: look.id,
    seat: look.seat,
    turn: game && look.at,
    follow: look.follows && 1,
    tab: look.tab !== "turns" && look.tab,
    instead: look.instead,
    laid: look.slots.join("") || null,
    row: look.row,
    network: look.network || null,
  };
  const hash = String(new URLSearchParams(Object.entries(fields).filter(([, value]) => isGiven(value))));
  const isInNotebook = location.protocol === "about:"; // such a frame has no address of its own
  if (!isInNotebook && hash !== location.hash.slice(1)) history.replaceState(null, "", `#${hash}`);
}
