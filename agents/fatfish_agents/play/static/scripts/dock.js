// The strip under the rows: what is happening in words, a hand, and what can be done about it.

function drawDock() {
  const { caption, actions } = dockContent();
  fill("caption", caption);
  fill("actions", actions);
  const seat = handOwner();
  byId("hand").ariaLabel = seat === null ? "No hand" : `The hand of seat ${seat}`;
  if (isCovered()) fill("hand", mayUncover() && uncoverButton());
  else if (isChoosing()) fill("hand", ownHand().map(handButton));
  else fill("hand", seat !== null && handNow(seat).map(handPicture));
}

function handOwner() {
  if (isCovered()) return null;
  const person = look.follows && game.live?.people.length === 1 ? game.live.people[0] : null;
  return game.viewer ?? person ?? frameNow().on_turn;
}

/** Return the seat whose owner may ask for their hand: the only person, or else the person on turn. */
function nextPerson() {
  const { people } = game.live;
  return people.length === 1 ? people[0] : people.find((seat) => seat === game.frames.at(-1).on_turn);
}

const mayUncover = () => isCovered() && look.at === latest() && nextPerson() !== undefined && !isSending;

/** Return the button that shows a hand. It lies away from the actions and comes late, so that no double click hits it. */
function uncoverButton() {
  const label = [seatBadge(nextPerson()), "Show my cards"];
  return button(label, "uncover", { class: "primary", "data-key": latest(), "aria-keyshortcuts": "s" });
}

function coverForNextPerson() {
  if (game.live.is_shared && game.live.people.length > 1) Object.assign(look, { seat: null, tab: "turns", instead: null });
}

function handButton(card, slot) {
  const isLaid = look.slots.includes(slot);
  const isBarred = !isLaid && look.slots.length > 0 && !mayFollow(slot);
  const attributes = {
    id: `slot-${slot}`,
    class: classes({ "hand-card": true, laid: isLaid, barred: isBarred, picked: look.picked === slot }),
    "aria-label": spoken(card) + (isLaid ? ", laid: take back" : isBarred ? ", may not follow" : ""),
    "aria-pressed": String(isLaid || look.picked === slot),
    "aria-keyshortcuts": slot + 1,
    ...does("pickCard", slot),
  };
  return html("button", attributes, cardPicture(card), html("kbd", {}, slot + 1));
}

function handPicture({ card, isLaid }) {
  return html("span", { class: classes({ "hand-card": true, laid: isLaid }) }, cardPicture(card));
}

const headline = (...words) => html("p", { class: "headline" }, words);
const remark = (...words) => html("p", { class: "remark" }, words);

function dockContent() {
  const seat = frameNow().on_turn;
  if (turnNow()) return pastTurnContent(turnNow());
  if (isCovered() && nextPerson() !== undefined) {
    const next = seat === nextPerson() ? " is on turn." : " plays here.";
    return { caption: [headline(seatLabel(nextPerson()), next), remark("Go on when only that player can see the screen.")] };
  }
  if (isOver(frameNow())) return endContent(resultWords(frameNow()));
  if (isChoosing()) return choosingContent();
  if (!isRunning()) return endContent(["The game stops here, with ", seatLabel(seat), " on turn."]);
  return waitingContent(seat);
}

function resultWords(frame) {
  const best = winners(frame);
  const points = counted(frame.standings.scores[best[0]], "point");
  if (best.length > 1) return ["Game over: ", seatLabels(best), ` share the win with ${points}.`];
  return ["Game over: ", seatLabel(best[0]), ` wins with ${points}.`];
}

function choosingContent() {
  const choice = look.slots.length > 0 && draftedChoice();
  const mayGoOn = choice && choicesFrom(choice.cards, look.row).length > 1;
  let words = ["Your turn.", "Pick a card, then a row."];
  if (look.picked !== null) {
    const rows = listed(rowsFor(look.picked).map((row) => `row ${row}`), "disjunction");
    words = ["Pick a row.", `${ownHand()[look.picked]} may go on ${rows}.`];
  } else if (choice) {
    const outcome = choice.catches ? `, and catch\u00a0${signed(choice.worth)}.` : ".";
    const next = mayGoOn ? "Add a card, or confirm the turn." : "Confirm the turn, or take it back.";
    words = [["You lay ", turnWords(choice), outcome], next];
  }
  const isEmpty = !choice && look.picked === null;
  return {
    caption: [headline(words[0]), html("p", { class: objection ? "objection" : "remark" }, withChips(objection || words[1]))],
    actions: [
      button("Confirm", "confirm", { class: "primary", disabled: !choice }),
      button("Take back", "takeBack", { disabled: isEmpty, "aria-keyshortcuts": "Backspace" }),
      button("Hint", "hint", { "aria-keyshortcuts": "h" }),
    ],
  };
}

function pastTurnContent(turn) {
  const shown = turnOnTable();
  const told = headline(seatLabel(turn.seat), " ", withChips(licenceName(turn.told)), ".");
  if (look.follows) return { caption: told, actions: button("Skip ahead", "goToEnd") };
  const isOther = Boolean(shown) && shown.kind !== "played";
  return {
    caption: [told, shown?.kind === "hinted" ? otherTurn("Instead", shown) : turn.verdict && verdictWords(turn.verdict)],
    actions: [
      isRunning() && button("Back to the game", "goToEnd", { class: "primary" }),
      (isOther || turn.verdict?.better) && button(isOther ? "Show played" : "Show better", "swap", does("swap", "better")),
      exploreButton(),
    ],
  };
}

/** Return a turn that was not played, to stand under the one that was. */
function otherTurn(title, turn, spread) {
  const haul = turn.catches && `, catches\u00a0${number(turn.worth)}`;
  return html("p", { class: "other" }, html("b", {}, title), spread, ": ", turnWords(turn), haul, ".");
}

function verdictWords({ better, cost, cost_low: low, cost_high: high, comparison, win_chance: chance }) {
  if (!better) return remark(withChips(comparison), ` Chance to win: ${percent(chance)}.`);
  const spread = high > low && html("small", {}, ` (${number(low, 1)} to ${number(high, 1)})`);
  return otherTurn(`Better by ${number(cost, 1)} points`, better, spread);
}

function exploreButton() {
  if (!game.live || isOver(frameNow()) || isCovered()) return null;
  const isOwn = game.viewer === null || game.viewer === frameNow().on_turn;
  const cards = game.viewer === null ? "on the same deal" : "in which the cards that you cannot see are dealt anew";
  const title = `Opens a second game, ${cards}. This one stays as it is.`;
  return button(isOwn && turnNow() ? "Try another turn" : "Play on from here", "explore", { title });
}

function endContent(words) {
  const { live } = game;
  const download = link("Download", live && urlOf(`${gamePath()}/record`, { seat: look.seat }), { id: "download", title: "The record" });
  return {
    caption: [
      headline(words),
      isGiven(live?.seed) && remark(`Deal it again with --seed ${live.seed}.`),
      live?.origin?.is_redealt && remark("The cards that you could not see were dealt anew, so they are not the first game's."),
    ],
    actions: [
      showsResult() && live?.table && button("New game", "dealAgain", { class: "primary", title: "Deals again for the same players" }),
      showsResult() && game.review && button("Review", "showReview"),
      showsResult() && live && game.viewer === null && download,
      !isOver(frameNow()) && button(showsResult() ? "Show rows" : "Show scores", "swap", does("swap", "rows")),
      exploreButton(),
    ],
  };
}

function waitingContent(seat) {
  const { failure, stand_in: standIn } = game.live;
  const takeOver = button(["Let ", nameLabel(standIn), " take over"], "takeOver");
  if (failure) {
    return {
      caption: [headline(seatLabel(seat), " could not play its turn."), html("p", { class: "objection" }, failure)],
      actions: [button("Ask it again", "askAgain", { class: "primary" }), takeOver],
    };
  }
  const isSlow = game.live.is_slow;
  return {
    caption: [
      headline(seatLabel(seat), " is thinking", html("span", { class: "dots", "aria-hidden": "true" }, "\u2026")),
      isSlow && remark("It is taking its time. You can wait, or give the seat to another agent."),
    ],
    actions: isSlow && takeOver,
  };
}

Object.assign(commands, {
  swap(other) {
    look.instead = look.instead === null ? other : null;
  },
  uncover() {
    if (!mayUncover()) return;
    look.seat = nextPerson();
    refresh();
  },
  dealAgain: () => void openNew("games", game.live.table),
  askAgain: () => void send("agent", { number: latest(), take_over: false }),
  takeOver: () => void send("agent", { number: latest(), take_over: true }),
  explore: () => void openNew(`${gamePath()}/explore`, { number: look.at, seat: look.seat }),
});
