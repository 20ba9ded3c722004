// Talking to the server. No request waits for an agent: the page asks for news while the server is busy.

const RETRY_MS = 2000;
const NO_SERVER = "The server does not answer. Is fatfish still running?";
const TOKEN = new URLSearchParams(location.search).get("token");

/** Cancels the request for news that is under way. */
let listening = new AbortController();
let isSending = false;

class Refusal extends Error {}

const urlOf = (path, fields = {}) => `${path}?${queryOf({ ...fields, token: TOKEN })}`;
const gamePath = () => `games/${encodeURIComponent(look.id)}`;

/** Return the server's answer, or throw its `Refusal`. */
async function request(url, settings) {
  const response = await fetch(url, settings);
  const answer = await response.json();
  if (!response.ok) throw new Refusal(answer.error);
  return answer;
}

function post(path, body) {
  return request(urlOf(path), { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
}

function complain(error) {
  fill("problem", html("p", {}, error instanceof Refusal ? sentence(error.message) : NO_SERVER), button("Dismiss", "dismiss"));
}

function stopListening() {
  listening.abort();
  listening = new AbortController();
}

/** Pass what the server has at a path to `take`, and again after each change for as long as it works on that. */
async function listen(path, fields, take) {
  stopListening();
  const { signal } = listening;
  let after = null;
  while (!signal.aborted) {
    let news;
    try {
      news = await request(urlOf(path, { ...fields, after }), { signal });
    } catch (error) {
      if (signal.aborted) return;
      complain(error);
      if (error instanceof Refusal) return path === "offer" ? undefined : showStart();
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      continue;
    }
    if (signal.aborted) return;
    if (byId("problem").firstChild?.textContent === NO_SERVER) commands.dismiss();
    take(news);
    const { is_busy: isBusy, version } = news.live ?? news;
    if (!isBusy) return;
    after = version;
  }
}

function refresh() {
  if (look.id !== null) listen(gamePath(), { seat: look.seat }, receive);
}

/** Run one request at a time, so that a double click does nothing twice. */
async function exclusively(action) {
  if (isSending) return;
  isSending = true;
  commands.dismiss();
  try {
    await action();
  } catch (error) {
    complain(error);
  } finally {
    isSending = false;
  }
}

/** Ask for a change to the game on the table. */
async function send(what, body) {
  await exclusively(() => post(`${gamePath()}/${what}`, { ...body, seat: look.seat }));
  refresh();
}

/** Ask for a new game, and go to it. The browser's Back returns to the present one. */
function openNew(path, body) {
  return exclusively(async () => {
    const { id } = await post(path, body);
    location.hash = addressOf({ game: id, follow: 1 });
  });
}

Object.assign(commands, {
  dismiss: () => fill("problem"),
  giveUp() {
    if (window.confirm("Stop this game, and open every hand?")) send("stop", {});
  },
});
