// One plain sign of progress, with the other figures behind it.

import { count, fill, h, percent } from "./dom.js";

export function progressSign(root, progress, advice = advise(progress)) {
  const { n_clusters, n_recent, n_predicted, n_moved, n_doubtful, n_confirmed } = progress;
  const figure = (value, caption) =>
    h(".figure", {}, h("strong", {}, value?.toLocaleString("en") ?? "–"), h("span.soft", {}, caption));
  fill(root,
    h("details", { open: root.querySelector("details")?.open ?? false },
      h("summary", {},
        h("strong", {}, `${percent(progress.accuracy)} estimated to be right`),
        h(".meter", { vars: { share: progress.accuracy } }),
        h("span.soft", {}, count(progress.n_answers, "answer"))),
      h(".figures", {},
        figure(n_clusters, "clusters"),
        figure(n_confirmed, "items confirmed by you"),
        figure(n_doubtful, "items in doubt"),
        figure(n_moved, "items moved lately"),
        figure(n_recent ? `${n_predicted} of ${n_recent}` : null, "recent answers foreseen"))),
    advice);
}

const advise = ({ settled, advice, n_set_aside }) =>
  h(settled ? "p.advice.settled" : "p.advice", {}, advice, " ",
    settled && h("a", { href: "#review" }, "Review the rest ›"), " ",
    n_set_aside > 0 && h("a.aside", { href: "#answers/set_aside" },
      `${count(n_set_aside, "answer")} set aside ›`));
