// Owns the page's state, polls the service, and handles what the visitor does.

import { byId, faintParagraph, render } from "./dom.js";
import { formatAge, formatTime } from "./format.js";
import { renderOverview } from "./overview.js";
import { renderLookup, renderTimeline } from "./timeline.js";

// Durations are in milliseconds.
const refreshInterval = 1000;
const refreshTimeout = 5000;
const lookupTimeout = 25_000; // longer than the service's own timeout, whose message says more
const staleAfter = 10_000;

let status = JSON.parse(byId("first").textContent); // the latest body of /status
let found; // the body of /status/key for the key that is looked up, or undefined
let lookupCount = 0; // tells the latest lookup from a slower, earlier lookup
let paused = false;
let showsAllPartitions = false;

async function getJSON(path, timeout) {
  const response = await fetch(path, { signal: AbortSignal.timeout(timeout) });
  if (response.ok) {
    return response.json();
  }
  const isJSON = response.headers.get("Content-Type") === "application/json";
  const body = isJSON ? await response.json() : {};
  throw new Error(body.error || `status ${response.status}`);
}

function renderPage() {
  renderOverview(status, showsAllPartitions);
  byId("sessions").hidden = !status.shows_sessions;
  byId("no-sessions").hidden = status.shows_sessions;
  if (status.shows_sessions) {
    renderTimeline(status, found);
  }
  document.querySelector("main").hidden = false;
}

// renderTrouble shows a notice and dims the page. With no text it undoes that.
function renderTrouble(text) {
  render("trouble", text);
  byId("trouble").hidden = !text;
  document.body.classList.toggle("stale", Boolean(text));
}

async function refresh() {
  let latest;
  try {
    latest = await getJSON("status", refreshTimeout);
  } catch (error) {
    const time = formatTime(status.now, status);
    renderTrouble(`The service does not answer (${error.message}). This is how it was at ${time} UTC.`);
    return;
  }
  if (paused) {
    return; // the visitor paused while the request was under way
  }

  status = latest;
  const snapshotAge = Date.parse(status.now) - Date.parse(status.updated);
  const isStale = status.phase !== "starting" && snapshotAge > staleAfter;
  renderTrouble(isStale ? `The service is busy or stuck: it last reported ${formatAge(status.updated, status)}.` : "");
  renderPage();
}

async function poll() {
  try {
    if (!paused && !document.hidden) {
      await refresh();
    }
  } finally {
    setTimeout(poll, refreshInterval);
  }
}

// fetchKey tries a key as it is, and then trimmed. A pasted key often has blanks around it, but so may a real key.
async function fetchKey(key) {
  const answer = await getJSON(`status/key?${new URLSearchParams({ key })}`, lookupTimeout);
  const isKnown = answer.held.length > 0 || status.sessions.some((session) => session.key === key);
  if (isKnown || key.trim() === key) {
    return answer;
  }
  return fetchKey(key.trim());
}

// lookUp shows what is held for a key. With undefined it clears the last lookup.
async function lookUp(key) {
  lookupCount++;
  const thisLookup = lookupCount;
  found = undefined;
  if (key === undefined) {
    render("found");
    renderPage();
    return;
  }

  render("found", faintParagraph("Looking…"));
  try {
    const answer = await fetchKey(key);
    if (thisLookup !== lookupCount) {
      return;
    }
    found = answer;
    renderLookup(status, found);
  } catch (error) {
    if (thisLookup === lookupCount) {
      render("found", faintParagraph(`The lookup failed: ${error.message}.`));
    }
  }
  renderPage();
}

byId("lookup").addEventListener("submit", (event) => {
  event.preventDefault();
  lookUp(byId("key").value || undefined);
});

byId("timeline").addEventListener("click", (event) => {
  const key = event.target.closest("[data-key]")?.dataset.key;
  if (key === undefined) {
    return;
  }
  byId("key").value = key;
  lookUp(key);
});

byId("pause").addEventListener("click", (event) => {
  paused = !paused;
  event.target.setAttribute("aria-pressed", paused);
});

byId("all-partitions").addEventListener("click", () => {
  showsAllPartitions = !showsAllPartitions;
  renderPage();
});

renderPage();
setTimeout(poll, refreshInterval);
