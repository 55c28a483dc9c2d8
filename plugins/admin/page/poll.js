// Asks for the status, sparingly: the reader may be paying for every byte.

const LEAST_AUTO_SECONDS = 5;
const AUTO_BYTES_A_SECOND = 1000;
const MOST_RETRY_SECONDS = 60;
const SILENCE_SECONDS = 30;

// The page may be under a prefix, with or without the last slash.
const beside = (name) => `${location.origin}${location.pathname.replace(/\/?$/, "/")}${name}`;

let paused = false;
let asking = false;
let timer;
let failures = 0;
let heard = null; // {time, size} of the last good answer

function interval() {
  return Number(byId("interval").value) || Math.max(LEAST_AUTO_SECONDS, (heard?.size ?? 0) / AUTO_BYTES_A_SECOND);
}

// A slow answer is waited for as long as it keeps coming.
async function download(url) {
  const patience = new AbortController();
  let watch;
  const renew = () => {
    clearTimeout(watch);
    watch = setTimeout(() => patience.abort(), 1000 * SILENCE_SECONDS);
  };
  try {
    renew();
    const reply = await fetch(url, {signal: patience.signal});
    const decoder = new TextDecoder();
    let text = "";
    for (let reader = reply.body.getReader(), piece; (piece = (await reader.read()).value); renew())
      text += decoder.decode(piece, {stream: true});
    return {reply, text};
  } catch {
    throw new Error(patience.signal.aborted ? `no answer in ${duration(SILENCE_SECONDS)}` : "the connection failed");
  } finally {
    clearTimeout(watch);
  }
}

async function fetchStatus() {
  const {reply, text} = await download(beside("status"));
  if (!reply.ok) throw new Error(`HTTP status ${reply.status}`);
  const status = await Promise.resolve(text).then(JSON.parse).catch(() => null);
  if (!Array.isArray(status?.peers)) throw new Error("something else answered");
  heard = {time: Date.now(), size: text.length};
  return status;
}

function showFailure(error) {
  update(byId("unreachable"), error && `The node cannot be reached: ${error.message}.`,
    error && heard && ` These figures are from ${moment(heard.time)}.`);
  byId("unreachable").hidden = !error;
  document.querySelector("main").classList.toggle("stale", Boolean(error));
}

function showPace() {
  update(byId("pause"), paused ? "Resume" : "Pause");
  update(byId("polling"), paused ? "Paused" : heard && `${bytes(heard.size)} every ${duration(interval())}`);
}

function pollIn(seconds) {
  clearTimeout(timer);
  if (!paused && !document.hidden && !asking) timer = setTimeout(poll, 1000 * seconds);
  showPace();
}

async function poll() {
  asking = true;
  const status = await fetchStatus().catch(showFailure);
  asking = false;
  failures = status ? 0 : failures + 1;
  pollIn(Math.max(interval(), Math.min(MOST_RETRY_SECONDS, 2 ** failures - 1)));
  if (!status) return;
  showFailure(null);
  addSample(status, interval());
  show(status);
}

// Coming back to the page costs nothing until a refresh is due.
const pollWhenDue = () => pollIn(heard ? interval() - (Date.now() - heard.time) / 1000 : 0);

byId("pause").onclick = () => {
  paused = !paused;
  pollIn(0);
};
byId("interval").onchange = pollWhenDue;
document.addEventListener("visibilitychange", pollWhenDue);
for (const link of document.querySelectorAll("footer a")) link.href = beside(link.textContent);
pollWhenDue();
