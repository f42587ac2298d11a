// Decides which key has which row of the timeline. A key never moves to another row.

const usualRows = 12; // a key that is looked up may take one more

// Durations are in milliseconds.
const commitMargin = 3000; // how much longer than the commit interval a closed window's result may take to be listed
const dullAfter = 60_000;

const covers = (outer, inner) =>
  Date.parse(outer.start) <= Date.parse(inner.start) && Date.parse(outer.end) >= Date.parse(inner.end);

// openWindowsOf returns a lane's open windows, and those of the earlier bars whose results may be on their way.
// A moment has the time `now`, and the time until which a window that is open now keeps its bar.
function openWindowsOf(lane, earlierBars, { now, keptUntil }) {
  const listed = [...lane.open, ...lane.results.filter((result) => result.timing !== "early")];
  const isClosing = (bar) =>
    bar.kind === "open" && now <= bar.keptUntil && !listed.some((window) => covers(window, bar));
  return [...lane.open.map((window) => ({ ...window, kind: "open", keptUntil })), ...earlierBars.filter(isClosing)];
}

// barsOf returns a lane's windows in order of time. A bar keeps its identity when its window grows or closes.
function barsOf(lane, earlierBars, moment) {
  const open = openWindowsOf(lane, earlierBars, moment);
  const isSuperseded = (result) => result.timing === "early" && open.some(({ start }) => start === result.start);
  const results = lane.results.filter((result) => !isSuperseded(result));
  const newestFirst = [
    ...open,
    ...results.map((result) => ({ ...result, kind: kindOf(result) })),
  ];
  const bars = newestFirst.reverse().sort((a, b) => Date.parse(a.start) - Date.parse(b.start));
  return bars.map((bar, i) => {
    const twins = bars.slice(0, i).filter(({ start }) => start === bar.start);
    return { ...bar, identity: `${lane.id} ${bar.start} ${twins.length}` };
  });
}

// kindOf returns the class that gives a result its colour.
export const kindOf = (result) => (["early", "late"].includes(result.timing) ? result.timing : "records");

class Row {
  bars = [];

  constructor(lane, moment) {
    this.id = lane.id;
    this.update(lane, moment);
  }

  // update takes undefined if the service has nothing for the key. The row then forgets it, since it may be erased.
  update(lane, moment) {
    if (!lane) {
      this.bars = barsOf({ id: this.id, open: [], results: [] }, this.bars, moment);
      if (this.bars.length === 0) {
        this.key = undefined;
      }
      return;
    }

    const bars = barsOf(lane, this.bars, moment);
    if (lane.open.length > 0 || bars.at(-1).end !== this.bars.at(-1)?.end) {
      this.activeAt = moment.now;
    }
    this.key = lane.key;
    this.isCut = lane.is_cut;
    this.bars = bars;
  }

  get isGone() {
    return this.key === undefined;
  }

  isSpare(now) {
    return this.isGone || now - this.activeAt > dullAfter;
  }
}

export class Lanes {
  rows = [];

  row(id) {
    return this.rows.find((row) => row.id === id);
  }

  // wanted counts the new keys that could have a row.
  wanted(now) {
    return Math.max(0, usualRows - this.rows.length) + this.rows.filter((row) => row.isSpare(now)).length;
  }

  // update takes the body of /status/timeline. A new key takes a spare row, unless `isInUse` says that the visitor is
  // at that row.
  update({ lanes, commit_interval_ms: commitInterval }, now, { lookedUpId, isInUse }) {
    const moment = { now, keptUntil: now + commitInterval + commitMargin };
    for (const row of this.rows) {
      const lane = lanes.find(({ id }) => id === row.id);
      row.update(lane, moment);
    }

    for (const lane of lanes.filter(({ id }) => !this.row(id))) {
      let place = this.rows.length;
      if (place >= usualRows) {
        const spare = this.rows.findIndex((row) => row.isSpare(now) && !isInUse(row));
        place = lane.id === lookedUpId ? usualRows : spare;
      }
      if (place >= 0) {
        this.rows[place] = new Row(lane, moment);
      }
    }
  }
}
