import { byId, faint, show } from "./dom.js";
import { showFigures, showIdentity, showPartitions, showPlan, showRejects, showThroughput, showTime, showWarnings } from "./overview.js";
import { showFound, showTimeline } from "./timeline.js";
import { age, moment } from "./words.js";

const refreshInterval = 1000;
const staleAfter = 10_000;

let status = JSON.parse(byId("first").textContent);
let found, paused = false, allPartitions = false, lookups = 0;

async function get(path, timeout) {
  const response = await fetch(path, { signal: AbortSignal.timeout(timeout) });
  if (response.ok) return response.json();
  const refusal = response.headers.get("Content-Type") === "application/json" && (await response.json()).error;
  throw new Error(refusal || `status ${response.status}`);
}

function draw() {
  for (const part of [showIdentity, showTime, showFigures, showThroughput, showRejects, showWarnings, showPlan]) part(status);
  showPartitions(status, allPartitions);
  byId("sessions").hidden = !status.shows_sessions;
  byId("no-sessions").hidden = status.shows_sessions;
  if (status.shows_sessions) showTimeline(status, found);
  document.querySelector("main").hidden = false;
}

function showTrouble(text) {
  show("trouble", text);
  byId("trouble").hidden = !text;
  document.body.classList.toggle("stale", Boolean(text));
}

async function refresh() {
  let next;
  try {
    next = await get("status", 5000);
  } catch (error) {
    showTrouble(`The service does not answer (${error.message}). This is how it was at ${moment(status.now, status)} UTC.`);
    return;
  }
  if (paused) return;
  status = next;
  const stale = status.phase !== "starting" && Date.parse(status.now) - Date.parse(status.updated) > staleAfter;
  showTrouble(stale ? `The service is busy or stuck: it last reported ${age(status.updated, status)}.` : "");
  draw();
}

async function poll() {
  try {
    if (!paused && !document.hidden) await refresh();
  } finally {
    setTimeout(poll, refreshInterval);
  }
}

// A pasted key often has blanks around it, which a real one may have too.
async function find(key) {
  const answer = await get(`status/key?${new URLSearchParams({ key })}`, 25_000);
  return answer.held.length === 0 && key.trim() !== key && !status.sessions.some((s) => s.key === key) ? find(key.trim()) : answer;
}

async function lookUp(key) {
  const number = ++lookups;
  found = undefined;
  show("found", key === undefined ? [] : faint("Looking…"));
  try {
    const answer = key === undefined ? undefined : await find(key);
    if (number !== lookups) return;
    if ((found = answer)) showFound(status, found);
  } catch (error) {
    if (number === lookups) show("found", faint(`The lookup failed: ${error.message}.`));
  }
  draw();
}

byId("lookup").addEventListener("submit", (event) => {
  event.preventDefault();
  lookUp(byId("key").value || undefined);
});

byId("timeline").addEventListener("click", (event) => {
  const key = event.target.closest("[data-key]")?.dataset.key;
  if (key === undefined) return;
  byId("key").value = key;
  lookUp(key);
});

byId("pause").addEventListener("click", (event) => {
  paused = !paused;
  event.target.setAttribute("aria-pressed", paused);
});

byId("all-partitions").addEventListener("click", () => {
  allPartitions = !allPartitions;
  draw();
});

draw();
setTimeout(poll, refreshInterval);
