// Decides which key has which row of the timeline. A key never moves to another row.

const usualRows = 12; // a key that is looked up may take one more

// Durations are in milliseconds.
const commitWait = 3000; // a window that has just closed is not listed until its result is committed
const dullAfter = 60_000;

const covers = (outer, inner) =>
  Date.parse(outer.start) <= Date.parse(inner.start) && Date.parse(outer.end) >= Date.parse(inner.end);

// openWindowsOf returns a lane's open windows, and those of the earlier bars whose results may be on their way.
function openWindowsOf(lane, earlierBars, now) {
  const listed = [...lane.open, ...lane.results.filter((result) => result.timing !== "early")];
  const isClosing = (bar) =>
    bar.kind === "open" && now - bar.listedAt <= commitWait && !listed.some((window) => covers(window, bar));
  return [...lane.open.map((window) => ({ ...window, kind: "open", listedAt: now })), ...earlierBars.filter(isClosing)];
}

// barsOf returns a lane's windows in order of time. A bar keeps its identity when its window grows or closes.
function barsOf(lane, earlierBars, now) {
  const open = openWindowsOf(lane, earlierBars, now);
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

  constructor(lane, now) {
    this.id = lane.id;
    this.update(lane, now);
  }

  // update takes undefined if the service has nothing for the key. The row then forgets it, since it may be erased.
  update(lane, now) {
    if (!lane) {
      this.bars = barsOf({ id: this.id, open: [], results: [] }, this.bars, now);
      if (now - this.listedAt > commitWait) {
        this.key = undefined;
      }
      return;
    }

    const bars = barsOf(lane, this.bars, now);
    if (lane.open.length > 0 || bars.at(-1).end !== this.bars.at(-1)?.end) {
      this.activeAt = now;
    }
    this.listedAt = now;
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

  // update takes lanes from the service. A new key takes a spare row, unless `isInUse` says that the visitor is at it.
  update(lanes, now, { lookedUpId, isInUse }) {
    for (const row of this.rows) {
      const lane = lanes.find(({ id }) => id === row.id);
      row.update(lane, now);
    }

    for (const lane of lanes.filter(({ id }) => !this.row(id))) {
      let place = this.rows.length;
      if (place >= usualRows) {
        const spare = this.rows.findIndex((row) => row.isSpare(now) && !isInUse(row));
        place = lane.id === lookedUpId ? usualRows : spare;
      }
      if (place >= 0) {
        this.rows[place] = new Row(lane, now);
      }
    }
  }
}
