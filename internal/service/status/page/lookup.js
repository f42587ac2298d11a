// Looks one key up, keeps the answer fresh, and renders it. `status` is the body of /status.

import { fetchKey, refetchKey } from "./api.js";
import { code, faintParagraph, html, render } from "./dom.js";
import { formatCount, formatKey, partitionName } from "./format.js";
import { kindOf } from "./lanes.js";
import { windowElement } from "./panel.js";

const maxNamedPartitions = 5;

export class Lookup {
  found; // the body of /status/key, or undefined
  failure; // why the last request failed, or undefined

  // The subject is as in api.js.
  constructor(subject) {
    this.subject = subject;
  }

  // start tries a key as it is, and then trimmed. A pasted key often has blanks around it, but so may a real key.
  async start() {
    const answer = await this.#ask(fetchKey);
    const trimmed = this.subject.key?.trim();
    const isUnknown = answer.found?.held.length === 0 && answer.found.results.length === 0;
    if (isUnknown && trimmed !== this.subject.key) {
      this.subject = { key: trimmed };
      return this.start();
    }
    Object.assign(this, answer);
  }

  // refresh drops an answer that comes when `isWanted` no longer holds.
  async refresh(isWanted) {
    if (!this.found && !this.failure) {
      return; // the first request is under way
    }
    const answer = await this.#ask(refetchKey);
    if (isWanted()) {
      Object.assign(this, answer);
    }
  }

  async #ask(fetchAnswer) {
    try {
      return { found: await fetchAnswer(this.subject), failure: undefined };
    } catch (error) {
      return { found: undefined, failure: error.message };
    }
  }
}

// describeScope names the partitions that may hold the key, and that the replica could not search.
function describeScope(found) {
  const others = found.partitions - found.searched;
  const named = found.elsewhere.slice(0, maxNamedPartitions).map(partitionName);
  if (others > named.length) {
    named.push(`${formatCount(others - named.length)} more`);
  }
  const lives = found.partitions === 1 ? "lives" : "may live";
  return faintParagraph(
    `The key ${lives} in ${named.join(", ")}, which this replica does not run. ` +
      "Ask the replica that does, or run sessionizer state --key.",
  );
}

function summarize(found, isPartial) {
  const results = found.results.length;
  const recent = `${results || "no"} recent ${results === 1 ? "result" : "results"}`;
  if (found.held.length > 0) {
    return `State is held for it, and it has ${recent}.`;
  }
  return `${isPartial ? "This replica holds nothing" : "Nothing is held"} for it. It has ${recent}.`;
}

function heldElement(held, status) {
  const element = windowElement(held, { kind: held.status, label: held.status }, status);
  element.append(faintParagraph(`In stage ${held.stage}, in ${partitionName(held)}`));
  return element;
}

// renderLookup takes a Lookup, or undefined.
export function renderLookup(status, lookup) {
  if (!lookup) {
    render("found");
    return;
  }
  const found = lookup.found;
  if (!found) {
    render("found", faintParagraph(lookup.failure ? `The lookup failed: ${lookup.failure}.` : "Looking…"));
    return;
  }

  const isPartial = found.searched < found.partitions;
  render(
    "found",
    html("h3", {}, code(formatKey(found.key))),
    html("p", {}, summarize(found, isPartial)),
    isPartial && describeScope(found),
    found.held.map((held) => heldElement(held, status)),
    found.more > 0 && faintParagraph(`And ${formatCount(found.more)} more.`),
    found.results.map((result) => windowElement(result, { kind: kindOf(result) }, status)),
  );
}
