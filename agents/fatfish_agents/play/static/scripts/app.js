// Puts the parts together: draws them all after each change, and passes clicks and keys on to `commands`.

const TURN_MS = 1100;
const CARD_MS = 180;
const CATCH_MS = 900;
const DOUBLE_CLICK_MS = 500;
const PANELS = { turns: null, review: reviewPanel, hint: hintPanel, unseen: unseenPanel };
const KEYS = { home: ["goTo", 0], end: ["goToEnd"], backspace: ["takeBack"], escape: ["takeBack"], h: ["hint"], s: ["uncover"] };

/** The frame that the list of turns was last scrolled to. */
let listedFrame = null;
/** The frame whose turn is on show, and the timer that goes on from it. */
let pacing = { at: null, timer: null };
/** The timer that scrolls back to the table. */
let scrolling = null;
/** What the latest single click meant. */
let clicked = null;

function receive(news) {
  const wasChoosing = game && isChoosing();
  const hasMoved = game && news.turns.length > latest();
  game = news;
  if (hasMoved) {
    clearDraft();
    coverForNextPerson();
    if (wasChoosing) look.at += 1; // one's own turn needs no showing
  }
  if (isGiven(game.live?.file_game) && !neighbours) findNeighbours();
  look.at = Math.min(look.at, latest());
  checkDraft();
  draw();
}

function draw() {
  byId("game").hidden = !game;
  byId("file").hidden = Boolean(game) || look.list === null;
  byId("start").hidden = Boolean(game) || look.list !== null;
  drawHeader();
  if (game) {
    if (look.at === latest() && !isRunning()) look.follows = false;
    drawTable();
    drawDock();
    drawTimeline();
    drawPanels();
    keepFocusOnTable();
  }
  pace();
  writeAddress();
}

const whatIfTag = () => html("b", { class: "tag" }, "What if");

function whoseView() {
  if (isCovered()) return "Hands are covered";
  if (game.viewer !== null) return [html("span", { class: "wide" }, "As seen by "), seatLabel(game.viewer)];
  return game.live?.origin?.is_redealt ? "Hands dealt anew" : "Every hand is open";
}

function drawHeader() {
  const live = game?.live;
  const origin = live?.origin;
  const games = link("Games", addressOf({}));
  fill("whose", origin && whatIfTag(), game && whoseView());
  fill("unsaved", live?.unsaved && `${sentence(live.unsaved)} The server keeps the games, and tries again after each turn.`);
  if (!game) return fill("menu", look.list === null ? offer?.has_file && link("The file", addressOf({ list: 0 })) : games);
  fill(
    "menu",
    button("Rules", "showRules"),
    origin && link("Return", addressOf(live.way_back)),
    isRunning() && button("Stop", "giveUp", { title: "Stop this game, and open every hand" }),
    isGiven(live?.file_game) ? fileLinks() : live && games,
  );
}

function drawPanels() {
  const names = Object.keys(PANELS).filter((name) => name !== "hint" || game.live);
  if (!names.includes(look.tab)) look.tab = "turns";
  const tab = (name) => {
    const isOpen = name === look.tab;
    const attributes = { role: "tab", "aria-selected": String(isOpen), "aria-controls": `${name}-panel` };
    return html("button", { id: `${name}-tab`, tabindex: isOpen ? 0 : -1, ...attributes, ...does("openTab", name) }, name);
  };
  fill("tabs", names.map(tab));
  for (const name of Object.keys(PANELS)) {
    byId(`${name}-panel`).hidden = name !== look.tab;
    if (name !== look.tab && name !== "turns") fill(`${name}-panel`); // It may tell of the last person's hand.
  }
  if (look.tab !== "turns") {
    listedFrame = null;
    fill(`${look.tab}-panel`, PANELS[look.tab]());
    return;
  }
  drawTurns();
  if (listedFrame !== look.at) followInList();
  listedFrame = look.at;
}

/** When the control in focus has gone with the last turn, go on from the hand. */
function keepFocusOnTable() {
  if (document.activeElement === document.body && isChoosing()) byId("slot-0").focus({ preventScroll: true });
}

/** While the page follows the game, leave each turn on the table for long enough to be read. */
function pace() {
  const at = game && look.follows && turnNow() ? look.at : null;
  if (at === pacing.at) return;
  clearTimeout(pacing.timer);
  pacing = { at, timer: null };
  if (at === null) return;
  const { cards, catches } = turnNow();
  pacing.timer = setTimeout(() => {
    look.at += 1;
    draw();
  }, TURN_MS + CARD_MS * cards.length + CATCH_MS * catches);
}

/** On a narrow screen the lists lie below the table. Wait, so that a second click finds the list in its place. */
function bringTableIntoSight() {
  clearTimeout(scrolling);
  if (byId("rows").getBoundingClientRect().top < 0) scrolling = setTimeout(() => scrollTo(0, 0), DOUBLE_CLICK_MS);
}

commands.openTab = (name) => {
  look.tab = name;
  return `${name}-tab`;
};

/** Run a command, draw its effect, and move the focus to the element whose id it returns. */
function run(command, argument) {
  commands.dismiss();
  const focus = commands[command](argument);
  if (game) draw();
  const target = focus ? byId(focus) : null;
  if (target?.role === "tabpanel") target.parentNode.scrollIntoView({ block: "nearest" });
  target?.focus({ preventScroll: true });
}

/** Return the command and the argument that a key stands for, if any. */
function commandFor({ key, target }) {
  const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[key];
  const beside = (items, item) => items.at((items.indexOf(item) + step) % items.length);
  if (step && target.role === "tab") return ["openTab", beside([...byId("tabs").children], target).textContent];
  if (step && isChoosing() && look.picked !== null) {
    return ["focus", beside([...document.querySelectorAll(".legal .target")], target).id];
  }
  if (step) return ["stepBy", step];
  if (/^[1-9]$/.test(key)) return ["pickCard", key - 1];
  if (key === "Enter" && target.id === "licences") return ["showLicences"];
  if (key === "Enter") return target.matches("a, button:not([role='tab'])") ? undefined : ["enter"];
  return KEYS[key.toLowerCase()];
}

commands.focus = (id) => id;

function openAddress() {
  const before = look.id;
  look = readAddress();
  if (embedded) return receive(embedded);
  commands.dismiss();
  scrollTo(0, 0);
  if (look.id === null) return look.list === null ? showStart() : showFile();
  if (look.id !== before) game = listedFrame = neighbours = null;
  refresh();
}

document.addEventListener("click", (event) => {
  const { do: command, with: argument = "null" } = event.target.closest("[data-do]")?.dataset ?? {};
  if (event.target.closest("a")) return;
  if (event.detail < 2) clicked = `${command} ${argument}`;
  // The second half of a double click must not hit what the first has moved under the pointer.
  if (command && clicked === `${command} ${argument}`) run(command, JSON.parse(argument));
});
document.addEventListener("keydown", (event) => {
  if (!game || byId("rules").open || event.altKey || event.ctrlKey || event.metaKey) return;
  const command = commandFor(event);
  if (!command) return;
  event.preventDefault();
  run(...command);
});
byId("chart").addEventListener("click", (event) => run("goTo", turnAtPointer(event)));
byId("slider").addEventListener("input", (event) => run("goTo", Number(event.target.value)));
byId("file").addEventListener("submit", (event) => {
  event.preventDefault();
  run("openGame", event.target.elements.game.valueAsNumber);
});
byId("new-game").addEventListener("change", showFields);
byId("new-game").addEventListener("submit", deal);
window.addEventListener("hashchange", openAddress);
openAddress();
