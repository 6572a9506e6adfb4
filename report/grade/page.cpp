#include "report/grade/page.hpp"

#include "report/grade/feedback.hpp"
#include "report/html.hpp"

#include <page_files.hpp>

#include <algorithm>

namespace abide {
namespace {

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

std::string student_work(const SubmissionMarks& marks) {
    const std::string heading =
        text("<h2>{} <span class=\"dim\">{}</span></h2>", escaped(marks.name), escaped(marks.student.id));
    if (!marks.is_graded()) {
        return text("{}<span class=\"bad\">not graded</span><pre>{}</pre>", heading, escaped(marks.failure));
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
    body += text("<p>{}</p>", replaced(escaped(adjustments_text(marks)), "\n", "<br>"));
    for (const SourceText& source : marks.sources) {
        body += annotated_source(source, marks);
    }
    return heading + body;
}

std::string test_cell(const TestMark& test, bool is_graded) {
    if (!is_graded) {
        return R"(<td data-value="-1">)";
    }
    const char* kind = test.score() < test.max_score ? "partial" : "passed";
    return text(R"(<td class="{0}" data-value="{1}" title="{2}">{1})", test.passed() ? kind : "failed",
                points_text(test.score()), escaped(test.status));
}

std::string grid_row(const SubmissionMarks& marks) {
    const std::string causes = marks.is_graded() ? causes_text(marks) : "not graded";
    std::string row = text(
        R"(<tr data-words="{}" data-tags="all{}{}{}"><th scope="row"><button>{}</button><td data-value="{}"><b>{}</b>)",
        escaped(text("{} {} {}", marks.name, marks.student.id, causes)),
        marks.is_graded() && marks.score() >= marks.max_score() ? "" : " imperfect",
        marks.student.is_late ? " late" : "", marks.is_graded() ? "" : " ungraded", escaped(marks.name),
        marks.has_mark() ? marks.score() : -1, marks.has_mark() ? points_text(marks.score()) : "");
    for (const TestMark& test : marks.tests) {
        row += test_cell(test, marks.is_graded());
    }
    return row + text("<td class=\"dim\">{}<template>{}</template></tr>\n", escaped(causes), student_work(marks));
}

std::string grid(const Gradebook& book) {
    constexpr std::size_t columns_before_tests = 2;
    const SubmissionMarks first = book.submissions.empty() ? SubmissionMarks{} : book.submissions.front();
    std::string headings;
    std::string choices;
    for (std::size_t index = 0; index < first.tests.size(); ++index) {
        const TestMark& test = first.tests[index];
        headings += text(R"(<th data-test="{}"><button>{} <span class="dim">/{}</span></button>)", index,
                         escaped(test.name), points_text(test.max_score));
        choices += text(R"(<option value="{}">lost points in {})", index + columns_before_tests, escaped(test.name));
    }
    std::string rows;
    for (const SubmissionMarks& marks : book.submissions) {
        rows += grid_row(marks);
    }
    return text(
        R"(<div class="filters"><label>Find <input type="search" id="search" placeholder="name, id or rule"></label>)"
        R"(<label>Show <select id="shown"><option value="all">everyone<option value="imperfect">below full marks)"
        R"(<option value="late">late<option value="ungraded">not graded{}</select></label><output id="count" class="dim"></output></div>)"
        R"(<div class="scroll"><table id="grid"><thead><tr><th><button>Student</button><th><button>Mark <span class="dim">/{}</span></button>)"
        R"({}<th><button>Causes</button></thead><tbody>{}</tbody></table></div>)",
        choices, points_text(first.max_score()), headings, rows);
}

} // namespace

std::string class_page(const Gradebook& book) {
    return page_html(
        {book.lab, page_files::class_css,
         text(
             "<h1>{}</h1><div class=\"dim\">{}. This page shows the hidden tests too. Click a student to see the "
             "source.</div>\n{}\n{}"
             R"(<dialog id="student"><form method="dialog"><button>Close</button></form><div id="work"></div></dialog>)",
             escaped(book.lab), totals_text(book), grid(book), overview(book)),
         page_files::class_js});
}

} // namespace abide
