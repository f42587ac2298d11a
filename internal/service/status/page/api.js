// Asks the service. Each function throws an Error that a person can read.

// Durations are in milliseconds.
const refreshTimeout = 5000;
const lookupTimeout = 25_000; // longer than the service's own timeout, whose message says more

async function getJSON(path, timeout) {
  const response = await fetch(path, { signal: AbortSignal.timeout(timeout) });
  if (response.ok) {
    return response.json();
  }
  const isJSON = response.headers.get("Content-Type") === "application/json";
  const body = isJSON ? await response.json() : {};
  throw new Error(body.error || `status ${response.status}`);
}

export const fetchStatus = () => getJSON("status", refreshTimeout);

// fetchTimeline asks for the lanes of the keys with some ids, and of so many more keys.
export function fetchTimeline(ids, more) {
  const query = new URLSearchParams([...ids.map((id) => ["id", id]), ["more", more]]);
  return getJSON(`status/timeline?${query}`, refreshTimeout);
}

// A subject is {key}, or {id} for a key of which the page has only the start.
const getKey = (subject, timeout) => getJSON(`status/key?${new URLSearchParams(subject)}`, timeout);

export const fetchKey = (subject) => getKey(subject, lookupTimeout);

// refetchKey gives up sooner, since an earlier answer is shown meanwhile.
export const refetchKey = (subject) => getKey(subject, refreshTimeout);
