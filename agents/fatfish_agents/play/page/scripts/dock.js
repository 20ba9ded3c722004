// The strip under the rows: what is happening in words, a hand, and what can be done about it.

function drawDock() {
  const { caption, actions } = dockContent();
  fill("caption", caption);
  fill("actions", actions);
  const seat = handOwner();
  byId("hand").ariaLabel = seat === null ? "No hand" : `The hand of seat ${seat}`;
  fill("hand", seat !== null && (isChoosing() ? ownHand().map(handButton) : handPictures(seat)));
}

function handOwner() {
  return game.viewer ?? (look.follows ? game.live?.seat : null) ?? frameNow().on_turn;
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

function handPictures(seat) {
  const laid = seat === frameNow().on_turn ? [...(turnOnTable()?.cards ?? [])] : [];
  return visibleHand(seat).map((card) => {
    const isLaid = laid.includes(card) && laid.splice(laid.indexOf(card), 1);
    return html("span", { class: classes({ "hand-card": true, laid: isLaid }) }, cardPicture(card));
  });
}

const headline = (...words) => html("p", { class: "headline" }, words);
const remark = (...words) => html("p", { class: "remark" }, words);

function dockContent() {
  const seat = frameNow().on_turn;
  if (turnNow()) return pastTurnContent(turnNow());
  if (isOver(frameNow())) return endContent(resultWords(frameNow()));
  if (isChoosing()) return choosingContent();
  if (isHandingOver()) {
    return {
      caption: [headline(seatLabel(seat), " is on turn."), remark("Go on when only that player can see the screen.")],
      actions: button("Show my cards", "changePlaces", { class: "primary" }),
    };
  }
  if (!game.live || game.live.is_stopped) return endContent(["The game stops here, with ", seatLabel(seat), " on turn."]);
  return waitingContent(seat);
}

function resultWords(frame) {
  const best = winners(frame);
  const points = counted(frame.seats[best[0]].score, "point").replace("-", "\u2212");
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
  const title = shown?.kind === "better" ? "Better: " : "Instead: ";
  const isRunning = game.live && !game.live.is_stopped;
  return {
    caption: [
      isOther ? headline(title, turnWords(shown), shown.catches && `, catching\u00a0${signed(shown.worth)}`, ".") : told,
      turn.verdict && remark(withChips(turn.verdict.text)),
    ],
    actions: [
      isRunning && button("Back to the game", "goToEnd", { class: "primary" }),
      (isOther || turn.verdict?.better) && button(isOther ? "Show played" : "Show better", "swapTurns"),
      exploreButton(),
    ].filter(Boolean),
  };
}

function exploreButton() {
  if (!game.live || isOver(frameNow()) || isHandingOver()) return null;
  const isOwn = game.viewer === null || game.viewer === frameNow().on_turn;
  const cards = game.viewer === null ? "on the same deal" : "in which the cards that you cannot see are dealt anew";
  const title = `Opens a second game, ${cards}. This one stays as it is.`;
  return button(isOwn && turnNow() ? "Try another turn" : "Play on from here", "explore", { title });
}

function endContent(words) {
  const download = html("a", { id: "download", class: "button", href: `games/${look.id}/record` }, "Download record");
  return {
    caption: [headline(words), isGiven(game.live?.seed) && remark(`Deal it again with --seed ${game.live.seed}.`)],
    actions: [
      game.review && button("Review", "showReview", { class: "primary" }),
      game.live && game.viewer === null && download,
      exploreButton(),
    ].filter(Boolean),
  };
}

function waitingContent(seat) {
  const { failure, stand_in: standIn } = game.live;
  const takeOver = button(["Let ", html("bdi", { class: "name" }, standIn), " take over"], "takeOver");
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
  swapTurns() {
    look.instead = look.instead === null ? "better" : null;
  },
  changePlaces() {
    Object.assign(look, { seat: game.frames.at(-1).on_turn, tab: "turns" });
    refresh();
  },
  askAgain: () => void send("agent", { number: latest(), take_over: false }),
  takeOver: () => void send("agent", { number: latest(), take_over: true }),
  explore: () => void openNew(`games/${look.id}/explore`, { number: look.at, seat: look.seat }),
});
