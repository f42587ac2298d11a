// Owns the part of the page that needs SESSIONIZER_STATUS_SESSIONS, and handles what the visitor does there.

import { fetchTimeline } from "./api.js";
import { byId } from "./dom.js";
import { Lanes } from "./lanes.js";
import { Lookup, renderLookup } from "./lookup.js";
import { renderPanel } from "./panel.js";
import { renderTimeline } from "./timeline.js";

export class Sessions {
  #page; // the state of main.js
  #lanes = new Lanes();
  #failure; // why the lanes could not be refreshed
  #lookup; // a Lookup, or undefined
  #chosen; // the row and the bar in the panel, with the bar's identity, or undefined
  #opener; // the element that the focus returns to when the details close

  constructor(page) {
    this.#page = page;
    byId("lookup").addEventListener("submit", (event) => this.#submit(event));
    byId("close").addEventListener("click", () => this.#close());
    byId("sessions").addEventListener("keydown", (event) => this.#press(event));
    byId("timeline").addEventListener("click", (event) => this.#activate(event.target));
    byId("timeline").addEventListener("focusin", (event) => this.#reach(event.target));
    new ResizeObserver(() => requestAnimationFrame(() => this.render())).observe(byId("timeline"));
  }

  render() {
    const status = this.#page.status;
    byId("sessions").hidden = !status.shows_sessions;
    byId("no-sessions").hidden = status.shows_sessions;
    if (!status.shows_sessions) {
      return;
    }

    const chosen = { id: this.#lookup?.found?.id, bar: this.#chosen?.identity };
    renderTimeline(status, this.#lanes.rows, chosen, this.#failure);
    renderPanel(status, this.#chosen);
    renderLookup(status, this.#lookup);
    byId("details").hidden = !this.#chosen && !this.#lookup;
  }

  async refresh() {
    if (!this.#page.status.shows_sessions) {
      return;
    }
    await Promise.all([this.#refreshLanes(), this.#lookup?.refresh(() => !this.#page.paused)]);
    this.render();
  }

  async #refreshLanes() {
    const lookedUpId = this.#lookup?.found?.id;
    const ids = new Set([...this.#lanes.rows.map((row) => row.id), lookedUpId].filter(Boolean));
    let timeline;
    try {
      timeline = await fetchTimeline([...ids], this.#lanes.wanted(performance.now()));
    } catch (error) {
      this.#failure = error.message;
      return;
    }
    if (this.#page.paused) {
      return;
    }

    const isAtTimeline = byId("timeline").matches(":hover, :focus-within");
    const isInUse = (row) => isAtTimeline || row.id === lookedUpId || row === this.#chosen?.row;
    this.#lanes.update(timeline, performance.now(), { lookedUpId, isInUse });
    this.#failure = undefined;
    this.#followChosenBar();
  }

  // followChosenBar keeps the panel up to date. A result stays there when newer ones displace it, but not when its key
  // has no result left, as after an erasure.
  #followChosenBar() {
    if (!this.#chosen) {
      return;
    }
    const { row, bar, identity } = this.#chosen;
    const isResult = (window) => window?.kind !== "open";
    const mayStay = isResult(bar) && row.bars.some(isResult);
    this.#chosen.bar = row.bars.find((other) => other.identity === identity) ?? (mayStay ? bar : undefined);
  }

  #rowOf(element) {
    return this.#lanes.row(element.closest("[data-id]")?.dataset.id);
  }

  // reach shows a bar that has got the focus, and ignores any other element.
  #reach(element) {
    const row = this.#rowOf(element);
    const bar = row?.bars.find(({ identity }) => identity === element.dataset.identity);
    if (bar) {
      this.#chosen = { row, bar, identity: bar.identity };
      this.#show(element);
    }
  }

  #activate(element) {
    const row = this.#rowOf(element);
    if (!element.matches("button")) {
      this.#reach(element);
    } else if (!row.isGone) {
      byId("key").value = row.isCut ? "" : row.key;
      this.#lookUp(row.isCut ? { id: row.id } : { key: row.key }, element);
    }
  }

  #press(event) {
    if (event.key === "Escape") {
      this.#close();
    } else if (event.target.matches("rect") && ["Enter", " "].includes(event.key)) {
      event.preventDefault();
      this.#reach(event.target);
      byId("details").focus();
    }
  }

  #submit(event) {
    event.preventDefault();
    const key = byId("key").value;
    if (key) {
      this.#lookUp({ key }, byId("key"));
    } else {
      this.#close();
    }
  }

  async #lookUp(subject, opener) {
    this.#chosen = undefined;
    this.#lookup = new Lookup(subject);
    this.#show(opener);
    await this.#lookup.start();
    this.render();
  }

  #show(opener) {
    this.#opener = opener;
    this.render();
    byId("details").scrollTop = 0;
  }

  #close() {
    if (byId("details").matches(":focus-within")) {
      this.#opener.focus();
    }
    this.#chosen = undefined;
    this.#lookup = undefined;
    this.render();
  }
}
