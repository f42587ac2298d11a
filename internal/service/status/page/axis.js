// Maps times to places along a lane. Times here are Unix milliseconds.

const second = 1000;
const minute = 60 * second;
const hour = 60 * minute;
const day = 24 * hour;

const tickIntervals = [
  ...[1, 2, 5, 10, 15, 30].map((n) => n * second),
  ...[1, 2, 5, 10, 15, 30].map((n) => n * minute),
  ...[1, 2, 6, 12, 24].map((n) => n * hour),
];

const labelPixels = 84; // the widest label, which is a date, and some space
const leastBarPixels = 8;

export class Axis {
  // The axis covers all bars. It also covers the watermark, unless that would more than double its length.
  constructor(bars, watermark, pixels) {
    const first = Math.min(...bars.map((bar) => Date.parse(bar.start)));
    let last = Math.max(...bars.map((bar) => Date.parse(bar.end)));
    if (watermark > last && watermark - last <= last - first) {
      last = watermark;
    }

    const margin = Math.max((last - first) / 25, second);
    this.from = first - margin;
    this.to = last + margin;
    this.length = this.to - this.from;
    this.shortestBar = (this.length * leastBarPixels) / pixels;

    const labelLength = (this.length * labelPixels) / Math.max(pixels, labelPixels);
    this.tickInterval = tickIntervals.find((interval) => interval >= labelLength) ?? day * Math.ceil(labelLength / day);

    // No tick is so near an end that its label would be clipped.
    this.ticks = [];
    const firstTick = Math.ceil((this.from + labelLength / 2) / this.tickInterval) * this.tickInterval;
    for (let time = firstTick; time <= this.to - labelLength / 2; time += this.tickInterval) {
      this.ticks.push(time);
    }
  }

  covers(time) {
    return time > this.from && time < this.to;
  }

  width(duration) {
    return `${((100 * duration) / this.length).toFixed(3)}%`;
  }

  x(time) {
    return this.width(time - this.from);
  }

  tickLabel(time) {
    const [date, timeOfDay] = new Date(time).toISOString().split("T");
    if (this.tickInterval >= day) {
      return date;
    }
    const pattern = this.tickInterval >= minute ? "hh:mm" : "hh:mm:ss";
    return timeOfDay.slice(0, pattern.length);
  }
}
