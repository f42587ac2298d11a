// Owns the page's state, polls the service, and handles pausing.

import { fetchStatus } from "./api.js";
import { renderBanner } from "./banner.js";
import { byId } from "./dom.js";
import { renderNotice } from "./notice.js";
import { renderFigures, renderIdentity, renderQuery } from "./overview.js";
import { renderPartitions } from "./partitions.js";
import { renderRejects, renderWarnings } from "./rejects.js";
import { Sessions } from "./sessions.js";
import { renderTables } from "./tables.js";
import { renderThroughput } from "./throughput.js";

const refreshInterval = 1000; // in milliseconds

const page = {
  status: JSON.parse(byId("first").textContent), // the latest body of /status
  failure: undefined, // why the last refresh failed
  paused: false,
  showsAllPartitions: false,
};
const sessions = new Sessions(page);

function renderPage() {
  const status = page.status;
  document.querySelector("main").hidden = false;
  renderNotice(page);
  renderIdentity(status);
  renderBanner(status);
  renderFigures(status);
  renderQuery(status);
  renderThroughput(status);
  sessions.render();
  renderPartitions(status, page.showsAllPartitions);
  renderRejects(status);
  renderWarnings(status);
  renderTables(status);
}

async function refreshStatus() {
  try {
    const latest = await fetchStatus();
    if (page.paused) {
      return; // the visitor paused while the request was under way
    }
    page.status = latest;
    page.failure = undefined;
  } catch (error) {
    page.failure = error.message;
  }
  renderPage();
}

// poll repeats a refresh while somebody looks.
async function poll(refresh) {
  try {
    if (!page.paused && !document.hidden) {
      await refresh();
    }
  } finally {
    setTimeout(poll, refreshInterval, refresh);
  }
}

function togglePause() {
  page.paused = !page.paused;
  renderNotice(page);
}

byId("pause").addEventListener("click", togglePause);
byId("resume").addEventListener("click", togglePause);
byId("all-partitions").addEventListener("click", () => {
  page.showsAllPartitions = !page.showsAllPartitions;
  renderPage();
});

renderPage();
setTimeout(poll, refreshInterval, refreshStatus);
poll(() => sessions.refresh()); // by itself, since it waits for the service's main loop
