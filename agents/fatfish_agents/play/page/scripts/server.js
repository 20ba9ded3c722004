// Talking to the server. No request waits for an agent: the page asks for news while the server is busy.

const RETRY_MS = 2000;
const NO_SERVER = "The server does not answer. Is fatfish still running?";

/** Cancels the request for news that is under way. */
let listening = new AbortController();
let isSending = false;

class Refusal extends Error {}

/** Return the server's answer, or throw its `Refusal`. With a body, the request is a POST. */
async function ask(path, body, settings = {}) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, { ...post, ...settings });
  const answer = await response.json();
  if (!response.ok) throw new Refusal(answer.error);
  return answer;
}

function complain(error) {
  const words = error instanceof Refusal ? `${error.message.replace(/^./, (letter) => letter.toUpperCase()).replace(/\.$/, "")}.` : NO_SERVER;
  fill("problem", html("p", {}, words), button("Dismiss", "dismiss"));
}

/** Fetch the game, and again after each change for as long as the server works on it. */
async function refresh() {
  listening.abort();
  const { signal } = (listening = new AbortController());
  const query = new URLSearchParams(look.seat === null ? {} : { seat: look.seat });
  while (!signal.aborted) {
    let news;
    try {
      news = await ask(`games/${encodeURIComponent(look.id)}?${query}`, null, { signal });
    } catch (error) {
      if (signal.aborted) return;
      complain(error);
      if (error instanceof Refusal) return showStart();
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      continue;
    }
    if (byId("problem").firstChild?.textContent === NO_SERVER) commands.dismiss();
    receive(news);
    if (!news.live.is_busy) return;
    query.set("after", news.live.version);
  }
}

/** Run one request at a time, so that a double click does nothing twice. */
async function exclusively(request) {
  if (isSending) return;
  isSending = true;
  commands.dismiss();
  try {
    await request();
  } catch (error) {
    complain(error);
  } finally {
    isSending = false;
  }
}

/** Ask for a change to the game on the table. */
async function send(what, body) {
  await exclusively(() => ask(`games/${look.id}/${what}`, { ...body, seat: look.seat }));
  refresh();
}

/** Ask for a new game, and go to it. The browser's Back returns to the present one. */
function openNew(path, body) {
  return exclusively(async () => {
    location.hash = `game=${(await ask(path, body)).id}&follow=1`;
  });
}

Object.assign(commands, {
  dismiss: () => fill("problem"),
  giveUp() {
    if (window.confirm("Stop this game, and open every hand?")) send("stop", {});
  },
});
