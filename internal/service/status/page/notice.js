// Says, wherever the visitor has scrolled to, that the page does not show the present.

import { byId, render } from "./dom.js";
import { formatTime } from "./format.js";

const staleAfter = 10_000; // in milliseconds

// noticeOf returns undefined if the page is current.
function noticeOf({ status, paused, failure }) {
  const asOf = (time) => `This is how it was at ${formatTime(time, status)} UTC.`;
  if (paused) {
    return { label: "Paused", tone: "slow", text: `Paused. ${asOf(status.now)}` };
  }
  if (failure) {
    return { label: "No answer", tone: "bad", text: `The service does not answer (${failure}). ${asOf(status.now)}` };
  }
  if (status.phase !== "starting" && Date.parse(status.now) - Date.parse(status.updated) > staleAfter) {
    return { label: "Stuck", tone: "bad", text: `The service is busy or stuck. ${asOf(status.updated)}` };
  }
  return undefined;
}

// renderNotice takes the latest body of /status, whether the visitor has paused, and why the last refresh failed.
export function renderNotice(page) {
  const notice = noticeOf(page);
  document.title = [notice?.label, page.status.group, "sessionizer"].filter(Boolean).join(" · ");
  document.body.classList.toggle("stale", notice?.tone === "bad");
  byId("notice").hidden = !notice;
  byId("notice").className = `notice ${notice?.tone ?? ""}`;
  byId("resume").hidden = !page.paused;
  byId("pause").setAttribute("aria-pressed", page.paused);
  render("trouble", notice?.text);
}
