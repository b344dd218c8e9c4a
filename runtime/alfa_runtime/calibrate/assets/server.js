// Calls to the server. The token is the part of the address after the #.

export class ServerLost extends Error {}

let attempt = 0;

/** Begins a calibration. The server then refuses any other tab's. */
export async function start(screen) {
  ({ attempt } = await post("start", JSON.stringify(screen)));
}

export async function post(path, body) {
  const headers = { "X-Token": location.hash.slice(1), "X-Attempt": attempt };
  let response, answer;
  try {
    response = await fetch(path, { method: "POST", headers, body });
    answer = await response.json();
  } catch {
    throw new ServerLost(
      "The server does not answer. If alfa calibrate has ended in the terminal, run it again, " +
        "and use the page that it opens.",
    );
  }
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// With --port, a new run's address differs only after the #, which loads nothing by itself.
addEventListener("hashchange", () => location.reload());
