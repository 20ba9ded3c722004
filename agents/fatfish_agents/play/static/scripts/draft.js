// The turn that is being laid. It stays in the browser until it is confirmed, so taking it back reveals nothing.
// The page knows no rule: `game.live.choices` lists every legal turn, and a draft is always one of them.

/** Why the last card could not be laid. */
let objection = "";

const ownHand = () => game.frames.at(-1).seats[game.viewer].hand;
const cardsIn = (slots) => slots.map((slot) => ownHand()[slot]);

/** Return the legal turns on a row that begin with these cards, shortest first. */
function choicesFrom(cards, row) {
  return game.live.choices.filter((each) => each.row === row && cards.every((card, n) => each.cards[n] === card));
}

const draftedChoice = () => choicesFrom(cardsIn(look.slots), look.row)[0];
const mayFollow = (slot) => choicesFrom(cardsIn([...look.slots, slot]), look.row).length > 0;

function rowsFor(slot) {
  return range(game.rules.rows).filter((row) => choicesFrom(cardsIn([slot]), row).length);
}

/** Return the best catch on a row that the cards laid or picked can lead to, if there is one. */
function bestCatch(row) {
  if (look.slots.length && row !== look.row) return undefined;
  const cards = cardsIn(look.picked === null ? look.slots : [look.picked]);
  const gain = (choice) => choice.worth + choice.licence_gain;
  return choicesFrom(cards, row).filter((choice) => choice.catches).sort((a, b) => gain(b) - gain(a))[0];
}

function clearDraft() {
  Object.assign(look, { slots: [], row: null, picked: null });
  objection = "";
}

/** Drop a draft that is no legal turn, as one from an old address may be. */
function checkDraft() {
  if (!look.slots.length || isCovered()) return;
  const isLegal = game.live?.choices.length && cardsIn(look.slots).every(Boolean) && draftedChoice();
  if (!isLegal || new Set(look.slots).size < look.slots.length) clearDraft();
}

function draftTurn({ cards, row }) {
  clearDraft();
  look.row = row;
  for (const card of cards) look.slots.push(ownHand().findIndex((own, n) => own === card && !look.slots.includes(n)));
}

function explainRefusal(slot, row) {
  const card = ownHand()[slot];
  if (look.slots.length && draftedChoice().catches) return "The row is full, so no card can follow.";
  const endsAlike = ({ cards }, index) => index !== row && cards.length && colourOf(cards.at(-1)) === colourOf(card);
  const homes = frameNow().rows.flatMap((each, index) => (endsAlike(each, index) ? `row ${index}` : []));
  return `${card} may not go on row ${row}: ${COLOUR_NAMES[colourOf(card)]} is at the end of ${listed(homes)}.`;
}

Object.assign(commands, {
  pickCard(slot) {
    if (!isChoosing() || !ownHand()[slot]) return;
    objection = "";
    if (look.slots.includes(slot)) {
      look.slots.length = look.slots.indexOf(slot);
      if (!look.slots.length) clearDraft();
    } else if (!look.slots.length) {
      look.picked = look.picked === slot ? null : slot;
      if (look.picked !== null) return `row-${rowsFor(slot)[0]}`;
    } else if (mayFollow(slot)) {
      look.slots.push(slot);
      return "confirm";
    } else {
      objection = explainRefusal(slot, look.row);
    }
  },

  pickRow(row) {
    if (!rowsFor(look.picked).includes(row)) {
      objection = explainRefusal(look.picked, row);
      return;
    }
    Object.assign(look, { slots: [look.picked], row, picked: null });
    objection = "";
    return "confirm";
  },

  takeBack() {
    const slot = look.picked ?? look.slots.at(-1);
    if (!isChoosing() || slot === undefined) return;
    commands.pickCard(slot);
    return `slot-${slot}`;
  },

  confirm() {
    if (!isChoosing() || !look.slots.length || isSending) return;
    look.follows = true;
    send("turn", { number: latest(), turn: turnText(draftedChoice()) });
    coverForNextPerson();
  },
});
