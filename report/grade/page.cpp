#include "report/grade/page.hpp"

#include "report/grade/feedback.hpp"
#include "report/json.hpp"

#include <algorithm>

namespace abide {
namespace {

constexpr std::string_view page_style = R"(
:root { color-scheme: light dark; --line: #8884; --soft: #8881; --good: #1a8745; --bad: #d2372f; --bar: #3b74d9; --dim: #777; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1080px; margin: 2em auto; padding: 0 1em; }
h1 { margin: 0; } h2 { font-size: 1.05em; margin: 1.4em 0 .5em; } h3 { font-size: 1em; margin: 1em 0 .3em; }
.dim, .number { color: var(--dim); } .good { color: var(--good); } .bad { color: var(--bad); }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(300px, 1fr)); gap: 0 2.5em; }
.bars { display: grid; grid-template-columns: fit-content(55%) 1fr auto; gap: .25em .6em; align-items: center; overflow-wrap: anywhere; }
.bars i { display: block; height: .9em; background: var(--bar); border-radius: 2px; }
.student { border-top: 1px solid var(--line); } .student[open] { padding-bottom: 1em; }
.student > summary { padding: .35em 0; cursor: pointer; overflow-wrap: anywhere; }
summary b { display: inline-block; min-width: 14em; } summary .mark { display: inline-block; min-width: 6em; }
.test { margin-left: 1.2em; } div.test { padding-left: 1.05em; } .test summary { cursor: pointer; }
pre, .source, .frame { font: 13px/1.4 ui-monospace, monospace; tab-size: 8; }
pre { background: var(--soft); padding: .6em; margin: .3em 0; overflow-x: auto; }
.source { background: var(--soft); padding: .5em 0; } .source > p { margin: 0; white-space: pre-wrap; overflow-wrap: anywhere; }
.number { display: inline-block; width: 3em; padding-right: 1em; text-align: right; user-select: none; }
.marked, .hit { background: #e5484d33; }
.finding { font: 14px/1.4 system-ui, sans-serif; margin: .3em 1em .5em 3.7em; padding: .4em .8em; border-left: 3px solid var(--bad);
  background: Canvas; display: flex; flex-wrap: wrap; gap: .5em 2em; justify-content: space-between; overflow-wrap: anywhere; }
.finding > div { flex: 1 1 22em; }
.frame { border-collapse: collapse; align-self: start; } .frame td { padding: 0 .6em; white-space: nowrap; }
.frame td:first-child { text-align: right; color: var(--dim); } .frame .slot { border: 1px solid var(--dim); min-width: 13em; }
.frame .callers { background: var(--line); } .frame .free { border-style: dashed; color: var(--dim); } .frame .hit { background: #e5484d55; }
)";

std::string escaped(const std::string& words) {
    return replaced(replaced(replaced(replaced(harmless(words), "&", "&amp;"), "<", "&lt;"), ">", "&gt;"), "\"",
                    "&quot;");
}

using Counts = std::vector<std::pair<std::string, std::size_t>>;

std::string chart(std::string_view title, const Counts& counts) {
    std::size_t most = 1;
    for (const auto& [label, count] : counts) {
        most = std::max(most, count);
    }
    std::string bars;
    for (const auto& [label, count] : counts) {
        bars += text(R"(<span>{}</span><span><i style="width:{}%"></i></span><span>{}</span>)", escaped(label),
                     100 * count / most, count);
    }
    return text("<section><h2>{}</h2><div class=\"bars\">{}</div></section>\n", title, counts.empty() ? "None" : bars);
}

Counts most_frequent(const std::map<std::string, std::size_t>& counts) {
    constexpr std::size_t most_shown = 10;
    Counts sorted(counts.begin(), counts.end());
    std::ranges::stable_sort(sorted, std::greater{}, &Counts::value_type::second);
    sorted.resize(std::min(sorted.size(), most_shown));
    return sorted;
}

std::string overview(const Gradebook& book) {
    Counts spread{{"100%", 0},      {"80 to 99%", 0}, {"60 to 79%", 0},
                  {"40 to 59%", 0}, {"20 to 39%", 0}, {"under 20%", 0}};
    std::map<std::string, std::size_t> tests;
    std::map<std::string, std::size_t> rules;
    for (const SubmissionMarks& marks : book.submissions) {
        if (!marks.is_graded()) {
            continue;
        }
        const double share = marks.max_score() > 0 ? marks.score() / marks.max_score() : 1;
        ++spread.at(5 - static_cast<std::size_t>(std::clamp(share * 5 + 1e-9, 0.0, 5.0))).second;
        std::set<std::string> broken;
        for (const TestMark& test : marks.tests) {
            if (!test.passed()) {
                ++tests[test.name];
            }
            std::ranges::transform(test.findings, std::inserter(broken, broken.end()), &MarkedFinding::rule);
        }
        for (const std::string& rule : broken) {
            ++rules[rule];
        }
    }
    return text("<div class=\"charts\">{}{}{}</div>\n", chart("Spread of marks", spread),
                chart("Tests failed most", most_frequent(tests)), chart("Rules broken most", most_frequent(rules)));
}

/// The offsets of the words to draw, highest first.
std::set<std::int64_t, std::greater<>> words_to_draw(const FramePicture& frame) {
    constexpr std::int64_t word = 8;
    std::set<std::int64_t, std::greater<>> rows{0};
    const auto add = [&](std::int64_t start, std::int64_t size) {
        for (std::int64_t count = 0; count < std::min((start & 7) + size, 8 * word); count += word) {
            rows.insert((start & ~7) + count);
        }
    };
    add(frame.sp, std::clamp(-frame.sp, word, 8 * word));
    for (const FramePicture::Slot& slot : frame.accesses) {
        add(slot.offset, slot.size);
    }
    const std::int64_t highest = *rows.begin();
    for (const FramePicture::Slot& slot : frame.saves) {
        add(slot.offset, slot.offset <= highest + word ? slot.size : -word);
    }
    return rows;
}

std::string label_at(std::int64_t offset, const std::vector<FramePicture::Slot>& slots) {
    const auto found = std::ranges::find_if(slots, [&](const FramePicture::Slot& slot) {
        return slot.offset < offset + 8 && offset < slot.offset + slot.size;
    });
    return found != slots.end() ? found->label : "";
}

std::string frame_table(const FramePicture& frame) {
    std::string table;
    std::optional<std::int64_t> above;
    for (const std::int64_t offset : words_to_draw(frame)) {
        const std::string hit = label_at(offset, frame.accesses);
        std::string contents = label_at(offset, frame.saves);
        const char* kind = offset + 8 <= frame.sp ? "free" : "";
        if (contents.empty()) {
            contents = offset >= 0 ? "the caller's" : replaced(kind, "free", "not allocated");
        }
        Words marks{
            offset == 0 ? "sp at the call" : "",
            (frame.sp & ~7) == offset ? text("sp now{}", frame.sp % 16 != 0 ? ", not a multiple of 16" : "") : "", hit};
        std::erase(marks, "");
        table += above && *above != offset + 8 ? "<tr><td><td class=\"slot\">&#8942;<td>" : "";
        table += text("<tr><td>{:+}<td class=\"slot {} {}\">{}<td>{}{}", offset, offset >= 0 ? "callers" : kind,
                      hit.empty() ? "" : "hit", escaped(contents), marks.empty() ? "" : "&larr; ",
                      escaped(join(marks, "; ")));
        above = offset;
    }
    return text("<table class=\"frame\" aria-label=\"stack frame\">{}</table>", table);
}

std::string finding_box(const MarkedFinding& finding) {
    return text("<div class=\"finding\"><div><b class=\"bad\">{}</b> {}{}{}</div>{}</div>\n", escaped(finding.rule),
                escaped(finding.message),
                finding.label.empty() ? "" : text("<br><span class=\"dim\">{}</span>", escaped(finding.label)),
                finding.fix.empty() ? "" : text("<br><b class=\"good\">fix</b> {}", escaped(finding.fix)),
                finding.frame ? frame_table(*finding.frame) : "");
}

std::string annotated_source(const SourceText& source, const SubmissionMarks& marks) {
    std::map<std::uint32_t, std::map<std::string, const MarkedFinding*>> by_line;
    for (const TestMark& test : marks.tests) {
        for (const MarkedFinding& finding : test.findings) {
            if (finding.file == source.name) {
                by_line[finding.line].emplace(finding.rule, &finding);
            }
        }
    }
    std::string lines;
    std::uint32_t number = 0;
    for (const std::string_view line : split_lines(source.text)) {
        const auto findings = by_line.extract(++number);
        lines += text("<p{}><span class=\"number\">{}</span>{}</p>", findings ? " class=\"marked\"" : "", number,
                      escaped(std::string(line)));
        for (const auto& [rule, finding] :
             findings ? findings.mapped() : std::map<std::string, const MarkedFinding*>{}) {
            lines += finding_box(*finding);
        }
    }
    return text("<h3>{}</h3><div class=\"source\">{}</div>\n", escaped(source.name), lines);
}

std::string student_section(const SubmissionMarks& marks, bool is_open) {
    if (!marks.is_graded()) {
        return text("<details class=\"student\"><summary><b>{}</b> <span class=\"bad\">not "
                    "graded</span></summary><pre>{}</pre></details>\n",
                    escaped(marks.name), escaped(marks.failure));
    }
    std::string body = marks.messages.empty() ? "" : text("<pre>{}</pre>", escaped(marks.messages));
    for (const TestMark& test : marks.tests) {
        const std::string title =
            text(R"(<span class="{}">{}/{} {}</span> {} <span class="dim">{}</span>)", test.passed() ? "good" : "bad",
                 points_text(test.score()), points_text(test.max_score), escaped(test.status), escaped(test.name),
                 test.visibility == Audience::visible ? "" : name_of(test.visibility));
        body += test.output.empty() ? text("<div class=\"test\">{}</div>\n", title)
                                    : text("<details class=\"test\"><summary>{}</summary><pre>{}</pre></details>\n",
                                           title, escaped(test.output));
    }
    for (const Penalty& penalty : marks.penalties) {
        body += text("<div class=\"test\"><span class=\"bad\">&minus;{} penalty</span> {}</div>\n",
                     points_text(penalty.points), escaped(penalty.rule));
    }
    for (const SourceText& source : marks.sources) {
        body += annotated_source(source, marks);
    }
    return text("<details class=\"student\"{}><summary><b>{}</b> <span class=\"mark {}\">{} / {}</span> <span "
                "class=\"dim\">{}</span></summary>{}</details>\n",
                is_open ? " open" : "", escaped(marks.name), marks.score() == marks.max_score() ? "good" : "",
                points_text(marks.score()), points_text(marks.max_score()), escaped(causes_text(marks)), body);
}

} // namespace

std::string class_page(const Gradebook& book) {
    std::string page =
        text("<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" "
             "content=\"width=device-width\">\n"
             "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
             "<title>{0}</title><style>{1}</style>\n<h1>{0}</h1><div class=\"dim\">{2}. This page shows the hidden "
             "tests too.</div>\n{3}<h2>Submissions</h2>\n",
             escaped(book.lab), page_style, totals_text(book), overview(book));
    // The first with a finding is open, to show what the others hold.
    const auto example = std::ranges::find_if(book.submissions, [](const SubmissionMarks& marks) {
        return std::ranges::any_of(marks.tests, [](const TestMark& test) { return !test.findings.empty(); });
    });
    for (auto marks = book.submissions.begin(); marks != book.submissions.end(); ++marks) {
        page += as_unicode(student_section(*marks, marks == example || book.submissions.size() == 1));
    }
    return page + "</html>\n";
}

} // namespace abide
