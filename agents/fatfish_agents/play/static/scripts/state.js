// What the page knows and where the reader is. The address holds the latter, so that a reload loses nothing.

/** A replay's file brings its game along. Without one, a server is behind the page. */
const embedded = JSON.parse(byId("data").textContent);

/**
 * The game as its viewer may know it, or null on the other screens. `frames[n]` is the table before `turns[n]`, and
 * the last frame is the table now. `live` is there only with a server.
 */
let game = null;

const FIRST_LOOK = {
  id: null, // of the game on the server
  list: null, // the place of the first game on show in the file's list
  sort: null, // the column that orders that list, after a minus if it falls
  seat: null, // who has asked for their hand at a shared screen; never in the address, which others may open
  at: 0, // the frame on the table
  follows: false, // whether new turns are shown as they come
  tab: "turns",
  instead: null, // what is on the table in place of the usual: "better", "rows", or a hinted turn's text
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
const turnText = ({ cards, row }) => `${cards.join(" ")} on row ${row}`;
const isOver = (frame) => frame.on_turn === null;
const isRunning = () => Boolean(game.live) && !game.live.is_stopped;
const winners = (frame) => range(frame.seats.length).filter((seat) => frame.seats[seat].wins);
const isChoosing = () => look.at === latest() && game.live?.choices.length > 0 && !isCovered();
const showsResult = () => look.at === latest() && !isRunning() && (isOver(frameNow()) || look.instead === null);

/** Whether people share this screen and none has asked for their hand. It holds at once, before the server answers. */
function isCovered() {
  return Boolean(game.live?.is_shared) && (look.seat === null || look.seat !== game.live.seat);
}

/** Return the cards that lie on a row on top of the frame: the draft, the turn played, or one in its place. */
function turnOnTable() {
  if (isChoosing()) return look.slots.length ? { ...draftedChoice(), kind: "draft" } : null;
  const better = look.instead === "better" && turnNow()?.verdict?.better;
  if (better) return { ...better, kind: "better" };
  const hinted = answerNow("hint")?.turns?.find((turn) => turnText(turn) === look.instead);
  if (hinted) return { ...hinted, kind: "hinted" };
  return turnNow()?.cards.length ? { ...turnNow(), kind: "played" } : null;
}

/** Return a seat's hand at the start of the turn, each card with whether it now lies on a row. */
function handNow(seat) {
  const { hand } = frameNow().seats[seat];
  const laid = seat === frameNow().on_turn ? [...(turnOnTable()?.cards ?? [])] : [];
  if (isCovered() || hand.includes(null)) return hand.map((_, slot) => ({ card: null, isLaid: slot < laid.length }));
  return hand.map((card) => {
    const isLaid = laid.includes(card);
    if (isLaid) laid.splice(laid.indexOf(card), 1);
    return { card, isLaid };
  });
}

/** Return what the server has found so far for a question about this turn: "hint" or "colours". */
const answerNow = (question) => (isCovered() ? undefined : game.live?.answers[question][look.at]);

function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const whole = (name) => (/^\d{1,9}$/.test(fields.get(name)) ? Number(fields.get(name)) : null);
  return {
    ...FIRST_LOOK,
    id: fields.get("game"),
    list: whole("list"),
    sort: fields.get("sort"),
    at: whole("turn") ?? 0,
    follows: fields.has("follow"),
    tab: fields.get("tab") ?? "turns",
    instead: fields.get("instead"),
    slots: [...(fields.get("laid") ?? "")].map(Number),
    row: whole("row"),
    network: whole("network") ?? 0,
  };
}

const queryOf = (fields) => new URLSearchParams(Object.entries(fields).filter(([, value]) => isGiven(value)));

/** Return the address of another screen. The order of the file's list goes along. */
const addressOf = (fields) => `#${queryOf({ sort: look.sort, ...fields })}`;

function writeAddress() {
  // The address outlasts a person's time at a shared screen, and a hinted turn names cards of their hand.
  const instead = !game?.live?.is_shared && look.instead;
  const hash = addressOf({
    game: look.id,
    list: look.list,
    turn: game && look.at,
    follow: look.follows && 1,
    tab: look.tab !== "turns" && look.tab,
    instead,
    laid: look.slots.join("") || null,
    row: look.row,
    network: look.network || null,
  });
  const isInNotebook = location.protocol === "about:"; // such a frame has no address of its own
  if (!isInNotebook && hash !== (location.hash || "#")) history.replaceState(null, "", hash);
}
