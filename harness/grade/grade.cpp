#include "harness/grade/grade.hpp"

#include "harness/cores.hpp"
#include "harness/grade/download.hpp"
#include "harness/grade/forbidden_calls.hpp"
#include "harness/grade/mark_submission.hpp"
#include "harness/grade/submission.hpp"
#include "support/temporary_folder.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

namespace abide {
namespace {

std::string fingerprint_of_lab(const Lab& lab) {
    std::multiset<std::string> contents; // In an order that does not depend on where the lab lies.
    for (const Path& file : lab.used_files) {
        contents.insert(replaced(std::string(MappedFile(file).characters()), "\r", ""));
    }
    return stable_hash(join(Words(contents.begin(), contents.end()), "\n"));
}

/// The submissions of this shard, by name.
std::map<std::string, Submission> choose_submissions(const Lab& lab, const GradeOptions& options, const Path& scratch) {
    for (const Path& path : options.submissions) {
        if (std::error_code failure; !std::filesystem::exists(path, failure)) {
            throw Error(path, failure ? failure.message() : "no such submission", "check the path");
        }
    }
    std::map<std::string, Submission> all;
    if (options.may_be_download) {
        all = split_download(options.submissions, lab, scratch);
    }
    const Words names = all.empty() ? names_of_submissions(options.submissions) : Words{};
    for (std::size_t index = 0; index < names.size(); ++index) {
        all[names[index]] = {std::filesystem::absolute(options.submissions[index])};
    }
    std::size_t index = 0;
    std::erase_if(all, [&](const auto&) { return index++ % options.shard.count != options.shard.number - 1; });
    return all;
}

/// A worker writes a line of JSON, and then any replay. What was known of the student beforehand stays.
void take_marks(std::string_view written, SubmissionMarks& marks) {
    const std::size_t end = written.find('\n');
    SubmissionMarks graded = parse_marks(written.substr(0, end));
    graded.student = std::move(marks.student);
    graded.late_penalty = marks.late_penalty;
    graded.adjustment = std::move(marks.adjustment);
    graded.replay = written.substr(end + 1);
    marks = std::move(graded);
}

/// While one exists the signals that would end abide, and SIGCHLD, wait to be asked for.
class Workers {
public:
    Workers(const Exam& exam, const Describe& describe) : exam_(&exam), describe_(&describe) {
        sigemptyset(&awaited_);
        for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGCHLD}) {
            if (struct sigaction action{};
                sigaction(number, nullptr, &action) == 0 && (action.sa_handler != SIG_IGN || number == SIGCHLD)) {
                sigaddset(&awaited_, number);
            }
        }
        sigprocmask(SIG_BLOCK, &awaited_, &mask_before_);
    }
    Workers(const Workers&) = delete;
    Workers& operator=(const Workers&) = delete;
    ~Workers() {
        for (const auto& [id, worker] : running_) {
            kill(-id, SIGKILL);
            waitpid(id, nullptr, 0);
        }
        sigprocmask(SIG_SETMASK, &mask_before_, nullptr);
    }

    [[nodiscard]] std::size_t count() const { return running_.size(); }

    void start(const Path& submission, SubmissionMarks& marks) {
        Worker worker{&marks, exam_->folder.path() / text("work{:07}", started_++),
                      Descriptor(memfd_create("marks", MFD_CLOEXEC))};
        std::error_code noticed_by_worker; // Then only this submission goes without a mark.
        std::filesystem::create_directory(worker.folder, noticed_by_worker);
        const pid_t id = worker.result.number() >= 0 ? fork() : -1;
        if (id < 0) {
            throw ToolFailure("grade", "cannot start a process: " + describe_errno(errno), "use fewer --jobs");
        }
        // A group of its own, with the tools that it runs.
        setpgid(id, id);
        if (id == 0) {
            work_on(submission, worker);
        }
        running_.emplace(id, std::move(worker));
    }

    /// Waits for a signal, tells of the workers that have ended, and returns the signal unless it is SIGCHLD.
    int wait(const std::function<void(const SubmissionMarks&)>& on_done) {
        const int number = sigwaitinfo(&awaited_, nullptr);
        int status = 0;
        for (pid_t id = 0; (id = waitpid(-1, &status, WNOHANG)) > 0;) {
            if (const auto ended = running_.extract(id)) {
                const Worker& worker = ended.mapped();
                if (status == 0) {
                    take_marks(MappedFile(worker.result.number(), "the marks").characters(), *worker.marks);
                } else {
                    worker.marks->failure = text("abide itself has failed on it, with {}",
                                                 WIFSIGNALED(status) ? signal_name(WTERMSIG(status))
                                                                     : text("status {}", WEXITSTATUS(status)));
                }
                remove_tree(worker.folder);
                on_done(*worker.marks);
            }
        }
        return number == SIGCHLD || number < 0 ? 0 : number;
    }

private:
    struct Worker {
        SubmissionMarks* marks;
        Path folder;
        Descriptor result;
    };

    [[noreturn]] void work_on(const Path& submission, const Worker& worker) const noexcept {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, nullptr);
        std::signal(SIGXFSZ, SIG_DFL);
        mallopt(M_MXFAST, 0); // In so short a life, merging malloc's fast bins costs more than they save.
        const OutputFile result(worker.result.number(), "the marks");
        close_all_but_hidden();
        for (int number = 0; number <= STDERR_FILENO; ++number) {
            dup2(Descriptor(open("/dev/null", O_RDWR)).number(), number);
        }
        const SubmissionMarks marks =
            mark_submission(*exam_, submission, worker.marks->name, worker.folder, *describe_);
        _exit(result.try_write(marks_json(marks) + '\n' + marks.replay) ? 0 : 1);
    }

    const Exam* exam_;
    const Describe* describe_;
    sigset_t awaited_{};
    sigset_t mask_before_{};
    std::map<pid_t, Worker> running_;
    unsigned started_ = 0;
};

} // namespace

Grading grade(const Lab& lab, const GradeOptions& options, const GradeEvents& events) {
    std::signal(SIGCHLD, SIG_DFL);
    setenv("TZ", "UTC", 1); // For libSystem's localtime, which is the host's.
    tzset();
    const TemporaryFolder unpacked;
    const std::map<std::string, Submission> submissions = choose_submissions(lab, options, unpacked.path());
    const Exam exam(lab, options.compiler, options.is_confined);
    events.on_warning(check_forbidden_calls(exam));
    Grading grading{{lab.name, fingerprint_of_lab(lab), options.shard, {}, lab.late}};
    std::vector<SubmissionMarks>& all = grading.book.submissions;
    for (const auto& [name, submission] : submissions) {
        exam.require_private(submission.path);
        all.emplace_back(blank_marks(lab, name, "the run was interrupted")).student = submission.student;
    }
    events.on_class(grading.book);

    Workers workers(exam, events.describe);
    const unsigned jobs = options.jobs != 0 ? options.jobs : usable_cores();
    std::size_t started = 0;
    std::size_t done = 0;
    events.on_progress(done, all.size(), nullptr);
    for (auto next = submissions.begin(); done < all.size() && grading.interrupted_by == 0;) {
        for (; next != submissions.end() && workers.count() < jobs; ++next) {
            workers.start(next->second.path, all[started++]);
        }
        grading.interrupted_by =
            workers.wait([&](const SubmissionMarks& marks) { events.on_progress(++done, all.size(), &marks); });
    }
    return grading;
}

} // namespace abide
