#include "harness/library/verify_all.hpp"

#include "harness/cores.hpp"
#include "harness/library/result_bytes.hpp"
#include "harness/verify.hpp"

#include <forward_list>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace abide {
namespace {

class RoutineWorkers {
public:
    explicit RoutineWorkers(const Bench& bench) : bench_(&bench), results_(bench.routines().size()) {
        std::signal(SIGCHLD, SIG_DFL);
        try {
            const Silence silence;
            programs_.subject = bench.load_subject();
            programs_.reference = bench.load_reference();
        } catch (const Error&) {
            return; // Each routine that needs the program meets the same error, and reports it.
        }
        for (Session* session : {programs_.subject.get(), programs_.reference.get()}) {
            if (session != nullptr) {
                session->drop_translations();
            }
        }
        // A fork that allocates from holes all over the heap has to copy a page for nearly each. So they are filled.
        constexpr std::size_t smallest_allocation = 32;
        const struct mallinfo2 heap = mallinfo2();
        heap_filler_.resize((heap.fordblks - heap.keepcost) / smallest_allocation);
    }
    RoutineWorkers(const RoutineWorkers&) = delete;
    RoutineWorkers& operator=(const RoutineWorkers&) = delete;
    ~RoutineWorkers() {
        for (const auto& [id, worker] : running_) {
            kill(id, SIGKILL);
            while (waitpid(id, nullptr, 0) < 0 && errno == EINTR) {
            }
        }
    }

    [[nodiscard]] std::size_t count() const { return running_.size(); }
    [[nodiscard]] std::optional<RoutineResult>& result(std::size_t routine) { return results_[routine]; }

    void start(std::size_t routine) {
        if (const RoutineUnderTest& chosen = bench_->routines()[routine]; chosen.obstacle) {
            results_[routine] = verify_routine(*bench_, chosen, programs_); // It runs nothing.
            return;
        }
        Descriptor file(memfd_create("result", MFD_CLOEXEC));
        const pid_t id = file.number() >= 0 ? fork() : -1;
        if (id < 0) {
            throw ToolFailure("verify", "cannot start a process: " + describe_errno(errno), "use fewer --jobs");
        }
        if (id == 0) {
            work_on(routine, file);
        }
        running_.emplace(id, Worker{routine, std::move(file)});
    }

    /// Returns once a worker has ended or a signal has come.
    void wait() {
        int status = 0;
        const auto ended = running_.extract(waitpid(-1, &status, 0));
        // The limit of the last call goes on running here, and once it is up no other signal is noted.
        if (programs_.subject) {
            HostSignals::limit_time(bench_->options().run.process.limits.seconds);
        }
        if (!ended) {
            return;
        }
        const auto& [routine, file] = ended.mapped();
        if (status == 0) {
            results_[routine] = result_from_bytes(MappedFile(file.number(), "a result").characters());
            return;
        }
        const std::string& name = bench_->routines()[routine].prototype.name;
        const std::string how =
            WIFSIGNALED(status) ? signal_name(WTERMSIG(status)) : text("status {}", WEXITSTATUS(status));
        results_[routine] = {.name = name,
                             .verdict = Verdict::not_tested,
                             .run = {.seed = bench_->options().run.process.seed,
                                     .failure = Error(name, "abide itself has failed on it, with " + how,
                                                      "if memory is not short, please report it")}};
    }

private:
    struct Worker {
        std::size_t routine;
        Descriptor file;
    };

    [[noreturn]] void work_on(std::size_t routine, const Descriptor& file) noexcept {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        const OutputFile output(file.number(), "a result");
        // The guest shares the descriptors, and must not reach any worker's result.
        close(file.number());
        running_.clear();
        if (programs_.subject) {
            HostSignals::after_fork();
        }
        _exit(output.try_write(result_to_bytes(verify_routine(*bench_, bench_->routines()[routine], programs_))) ? 0
                                                                                                                 : 1);
    }

    const Bench* bench_;
    LoadedPrograms programs_;
    std::forward_list<char> heap_filler_;
    std::map<pid_t, Worker> running_;
    std::vector<std::optional<RoutineResult>> results_;
};

} // namespace

std::vector<RoutineResult> verify_all(const Bench& bench, const VerifyEvents& events) {
    const std::size_t total = bench.routines().size();
    std::vector<RoutineResult> results;
    if (total == 1) {
        LoadedPrograms programs;
        results.push_back(verify_routine(bench, bench.routines().front(), programs));
        programs = {};
        events.on_result(results.back());
        return results;
    }
    RoutineWorkers workers(bench);
    const unsigned jobs = bench.options().jobs != 0 ? bench.options().jobs : usable_cores();
    std::size_t started = 0;
    while (results.size() < total && (results.empty() || !results.back().run.ending.from_outside)) {
        if (const int number = HostSignals::received(); number != 0 && !workers.result(results.size())) {
            workers.result(results.size()) = {
                .name = bench.routines()[results.size()].prototype.name,
                .verdict = Verdict::did_not_return,
                .run = {.seed = bench.options().run.process.seed,
                        .ending = {.kind = Ending::Kind::signalled, .code = number, .from_outside = true}}};
        }
        if (std::optional<RoutineResult>& next = workers.result(results.size())) {
            events.on_result(results.emplace_back(std::move(*next)));
            continue;
        }
        while (started < total && workers.count() < jobs) {
            workers.start(started++);
        }
        events.on_progress(started - workers.count(), total);
        if (workers.count() != 0) {
            workers.wait();
        }
    }
    return results;
}

} // namespace abide
