// Numbers and verdicts as the page writes them.

const SET_ASIDE = {
  "no-target": "No target",
  "too-faint": "Too faint",
  corrupt: "Corrupt",
  "unseen-aspect": "New aspect",
};

export const number = (value) => Math.round(value).toLocaleString("en-US");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const clock = (seconds) => new Date(1000 * seconds).toLocaleTimeString("en-GB");

/** It never rounds to certainty. */
export const percent = (share) => (share > 0.99 ? ">99%" : `${Math.round(100 * share)}%`);

export function duration(seconds) {
  if (seconds < 100) return `${Math.max(0, Math.floor(seconds))} s`;
  return seconds < 3600 ? `${Math.floor(seconds / 60)} m` : `${(seconds / 3600).toFixed(1)} h`;
}

export const size = (bytes) =>
  bytes < 1e9 ? `${number(bytes / 1e6)} MB` : `${Number((bytes / 1e9).toFixed(1))} GB`;

export const groupOf = (reason) => (reason === "" ? "known" : reason === "novel" ? "novel" : "undecided");

export function verdict(reason) {
  return { known: "Known", novel: "Stranger" }[groupOf(reason)] ?? SET_ASIDE[reason] ?? "Undecided";
}

/** Only a known track has a type. The others have a closest one. */
export const typeOf = (track) => (track.reason === "" || !track.label ? track.label : `near ${track.label}`);
