// The daemon's API, and the session that opens it. That is no cookie: a browser would send one to every port of the
// host, and with other sites' requests.

const SESSION = "cmape session";
const ANSWER_WITHIN = 15_000;

/** `status` is 0 if the daemon did not answer. */
export class Failure extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

async function call(method, path, body, secret = localStorage.getItem(SESSION)) {
  let response, answer;
  try {
    response = await fetch(`api/v1/${path}`, {
      method,
      headers: { Authorization: `Bearer ${secret}` },
      body: JSON.stringify(body),
      cache: "no-store",
      signal: AbortSignal.timeout(ANSWER_WITHIN),
    });
    answer = await response.json();
  } catch {
    throw new Failure(0, "the daemon does not answer");
  }
  if (!response.ok) throw new Failure(response.status, answer.detail);
  return answer;
}

/** What is null or empty in the query is left out. */
export function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  return call("GET", given.length ? `${path}?${new URLSearchParams(given)}` : path);
}

export const post = (path, body) => call("POST", path, body);

export const hasSession = () => localStorage.getItem(SESSION) !== null;

export const forgetSession = () => localStorage.removeItem(SESSION);

export async function logInByCode(code) {
  localStorage.setItem(SESSION, (await call("POST", "sessions", undefined, code)).session);
}

export async function logInByToken(token) {
  if (!/^[!-~]+$/.test(token)) throw new Failure(401, "a token is one word of printable ASCII");
  await logInByCode((await call("POST", "logins", undefined, token)).code);
}
