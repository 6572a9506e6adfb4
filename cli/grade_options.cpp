#include "cli/grade_options.hpp"

#include "cli/parsing.hpp"
#include <charconv>

namespace abide {
namespace {

constexpr const char* grading_usage = R"(Usage:
  abide grade LAB.toml SUBMISSION... [OPTIONS]   mark folders, archives, single files, or a course system's download
  abide merge RESULTS.json... [OPTIONS]          join the results of shards, or make other reports from them
  abide merge REPORTS... --sarif|--junit FILE    join a folder of reports of run, call or verify into one
  abide lab new FOLDER                           write a starter lab
  abide lab check LAB.toml [SOLUTION...]         show that the model solution gets full marks
  abide lab gradescope LAB.toml FILE.zip         make an autograder for Gradescope
)";

struct GradingJob {
    std::string_view name;
    GradeCommand::Job job;
    std::size_t least_operands;
    std::size_t most_operands = SIZE_MAX;
};

constexpr auto grading_jobs = std::to_array<GradingJob>({
    {"grade", GradeCommand::Job::grade, 2},
    {"merge", GradeCommand::Job::merge, 1},
    {"lab check", GradeCommand::Job::check_lab, 1},
    {"lab new", GradeCommand::Job::new_lab, 1, 1},
    {"lab gradescope", GradeCommand::Job::pack_lab, 2, 2},
});

Shard parse_shard(const std::string& words) {
    Shard shard;
    const char* end = words.data() + words.size();
    const char* slash = std::from_chars(words.data(), end, shard.number).ptr;
    if (slash == end || *slash != '/' || slash == words.data() || slash + 1 == end ||
        std::from_chars(slash + 1, end, shard.count).ptr != end || shard.number < 1 || shard.number > shard.count) {
        throw Error("--shard " + words, "is not I/N, with I from 1 to N", "write it as in --shard 2/8");
    }
    return shard;
}

void check_course_options(const GradeCommand& command, const std::string& job) {
    const CourseFiles& course = command.course;
    if (!course.gradebook && (course.column || command.reports.contains("--filled"))) {
        throw Error(course.column ? "--column" : "--filled", "needs the gradebook that the course system exports",
                    "add --gradebook FILE.csv");
    }
    if ((course.gradebook || course.adjustments) && (job == "lab" || command.options.shard.count != 1)) {
        throw Error(course.gradebook ? "--gradebook" : "--adjust", "is for a whole class",
                    "give it to abide grade, or after shards to abide merge");
    }
    if (command.wants_replays &&
        (job != "grade" || !(command.reports.contains("--feedback") || command.reports.contains("--feedback-zip")))) {
        throw Error("--replays", "go into the feedback of abide grade",
                    "add --feedback FOLDER or --feedback-zip FILE there");
    }
}

} // namespace

Command parse_grading(const std::string& job, Words words, EditLoop& loop) {
    std::string name = job;
    if (job == "lab" && !words.empty() && !words.front().starts_with('-')) {
        name += ' ' + words.front();
        words.erase(words.begin());
    }
    GradeCommand command;
    std::string shard = "1/1";
    Words operands;
    CLI::App app;
    app.add_option("operands", operands)->group("");
    app.option_defaults()->group("Reports");
    for (const auto& [option, help] : std::initializer_list<std::pair<std::string, const char*>>{
             {"--html", "One page for the teacher: the class, and each source with its findings"},
             {"--csv", "The marks, for a gradebook"},
             {"--feedback", "A text for each student, without the hidden tests"},
             {"--feedback-zip", "The same in one zip, as the course system takes it back"},
             {"--filled", "The gradebook of --gradebook with the marks in it, to be uploaded"},
             {"--json", "Everything, for merge and for your own scripts"},
             {"--junit", "JUnit XML"},
             {"--sarif", "SARIF, when merge joins the reports of runs"},
             {"--gradescope", "Gradescope's results.json"},
             {"--classroom", "The result for GitHub Classroom's reporter"}}) {
        app.add_option_function<std::string>(
               option, [&command, key = option](const std::string& path) { command.reports[key] = path; }, help)
            ->option_text(option == "--feedback" ? "FOLDER" : "FILE");
    }
    app.add_flag("--replays", command.wants_replays,
                 "Add to the feedback a replay of the first visible test that fails");
    app.option_defaults()->group("The course");
    app.add_option("--gradebook", command.course.gradebook,
                   "The class, as Canvas, Moodle, Brightspace or Gradescope exports it")
        ->option_text("FILE.csv");
    app.add_option("--column", command.course.column, "Its column for this lab, unless that is named like the lab")
        ->option_text("NAME");
    app.add_option("--adjust", command.course.adjustments, "Your own points, marks, days late and comments")
        ->option_text("FILE.csv");
    app.option_defaults()->group("Running");
    app.add_flag("--watch", loop.repeats_on_save, "Grade again each time that a source is saved");
    app.add_option("-j,--jobs", command.options.jobs, "How many at once; by default one for each core")
        ->option_text("N")
        ->check(CLI::Range(1, 512));
    app.add_option("--shard", shard, "Grade only the I-th of every N submissions")->option_text("I/N");
    app.add_option("--cc", command.options.compiler, "By default aarch64-linux-gnu-gcc, or else clang")
        ->option_text("COMPILER");
    app.add_flag("!--no-sandbox", command.options.is_confined,
                 "Let a submission's build read your files; only where there is no Landlock");
    if (const auto help = parse_options(app, words, "Reports")) {
        return PrintCommand{grading_usage + *help};
    }

    const auto* found = std::ranges::find(grading_jobs, name, &GradingJob::name);
    if (found == grading_jobs.end() || operands.size() < found->least_operands ||
        operands.size() > found->most_operands) {
        throw Error(name, found == grading_jobs.end() ? "is not a command" : "has too few or too many files",
                    "use it as above", grading_usage);
    }
    if (job == "lab" && !command.reports.empty()) {
        throw Error(command.reports.begin()->first, "is for grade and merge", "see abide grade --help");
    }
    if (job == "grade" && command.reports.contains("--sarif")) {
        throw Error("--sarif", "is for run, call, verify and the merge of their reports",
                    "use --junit or --csv for marks");
    }
    command.job = found->job;
    command.operands.assign(operands.begin(), operands.end());
    command.options.shard = parse_shard(shard);
    check_course_options(command, job);
    return command;
}

} // namespace abide
