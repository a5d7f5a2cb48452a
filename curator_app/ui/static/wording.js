// A face and a session in words.

const WORTH_A_REASON = 0.1; // the score from which a label stands out

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function originOf(face) {
  if (face.source === "imported") return "Imported";
  if (face.source === "edited") return `${face.by_people} of ${counted(face.points.length, "point")} by people`;
  if (!face.source) return "No label yet";
  return face.confidence === null ? `By ${face.made_by}` : `Teacher, ${Math.floor(100 * face.confidence)}% sure`;
}

export function verdictOf(face) {
  if (face.verdict === "unreviewed") return "Unreviewed";
  const reason = face.verdict === "rejected" && face.judged_because ? `: ${face.judged_because}` : "";
  return `${sentence(face.verdict)} by ${face.judged_by}${reason}`;
}

// Such as "cabin.mp4 at 1:02.5 · chosen for: shut eyes". Empty for a photo.
export function frameOf({ frame }) {
  if (!frame) return "";
  const tenths = Math.round(10 * frame.time);
  const time = `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
  const where = frame.time === null ? frame.video : `${frame.video} at ${time}`;
  return frame.chosen_for ? `${where} · chosen for: ${frame.chosen_for}` : where;
}

export const isUnscored = (face) => Boolean(face.source) && face.score === null;

export const standsOut = (face) => face.score >= WORTH_A_REASON;

export const findingOf = (face) => (isUnscored(face) ? "Not scored yet" : sentence(face.reason));

export function outlookOf({ unscored, wrong_left }) {
  if (unscored) return `${counted(unscored, "face")} not scored yet`;
  const wrong = Math.round(wrong_left);
  return wrong ? `about ${counted(wrong, "wrong label")} left` : "probably no wrong label left";
}

// What came of an undo or a redo.
export function reversalOf(action, { story, count }) {
  const done = action.type === "undo" ? "Undid" : "Redid";
  if (!count)
    return `Nothing came of the ${action.type} of ${story}: it has been changed since, or had no earlier label.`;
  return story.endsWith(` ${counted(count, "face")}`)
    ? `${done} ${story}.`
    : `${done} ${story}, for the ${count.toLocaleString("en")} that no one has changed since.`;
}
