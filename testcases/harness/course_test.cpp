// The example course, from each system's download to its gradebook.
#include "helpers/lab.hpp"

namespace abide::test {
namespace {

struct Handed {
    std::string name;
    std::string canvas_prefix;
    bool is_late;
};

/// Their marks are 10, 8 less 1 for lateness, and 4.
const std::array<Handed, 3> students{{{"Student One", "onestudent_101", false},
                                      {"Student Two", "twostudent_LATE_102", true},
                                      {"Student Three", "threestudent_103", false}}};

/// Copies the example, and its submissions into download/ under the paths that `path_of` gives.
void repack(const std::function<std::string(const Handed&, std::size_t number, const std::string& file)>& path_of) {
    std::filesystem::copy(in_repository("examples/course"), ".", std::filesystem::copy_options::recursive);
    for (const Path& file : std::filesystem::directory_iterator("submissions")) {
        const auto* student = std::ranges::find_if(
            students, [&](const Handed& each) { return file.filename().native().starts_with(each.canvas_prefix); });
        const std::string name = file.native().find("list") != std::string::npos ? "list.s" : "triangle.s";
        write_in_folder("download" /
                            Path(path_of(*student, static_cast<std::size_t>(student - students.begin()) + 1, name)),
                        read_file(file));
    }
}

void repack_for_canvas() {
    repack([](const Handed& student, std::size_t number, const std::string& file) {
        return text("{}_{}_{}", student.canvas_prefix, 5000 + 2 * number + file.size() % 3, file);
    });
}

void zip_download() {
    shell("cd download && python3 -m zipfile -c ../download.zip *").check_clean();
}

/// The same from the archive, from its folder, and from what that holds. Returns the filled gradebook.
std::string filled_from(const Words& operands, const std::string& more = "") {
    zip_download();
    std::set<std::string> filled;
    for (const std::string& operand : operands) {
        const Run run = shell(text("$ABIDE grade lab.toml {} --gradebook gradebook.csv --filled filled.csv "
                                   "--feedback-zip feedback.zip --csv marks.csv {}",
                                   operand, more));
        run.check_clean();
        CHECK_NE(run.output.find("nothing was handed in for 1 student"), std::string::npos);
        filled.insert(replaced(read_file("filled.csv"), "\r\n", "\n"));
    }
    CHECK_EQ(filled.size(), 1);
    return *filled.begin();
}

std::string feedback_files() {
    return tool({"python3", "-c",
                 "import zipfile; print(*sorted(zipfile.ZipFile('feedback.zip').namelist()), sep='|', end='')"});
}

const Words every_form{"download.zip", "download", "download/*"};

} // namespace

TEST_CASE("a class from Canvas") {
    const Workspace workspace;
    repack_for_canvas();
    CHECK_EQ(shell("$ABIDE lab check lab.toml").status, 0);
    write_file("download/onestudent_101_4000_list-1.s", "an earlier upload");
    const std::string filled = filled_from(every_form, "--adjust adjust.csv");
    CHECK_EQ(filled,
             "Student,ID,SIS User ID,SIS Login ID,Section,Lab 3 (9003),Lab 4 (9004)\nPoints Possible,,,,,10.00,10.00\n"
             "\"One, Student\",101,7001,s1,A,9.50,10\n\"Two, Student\",102,7002,s2,A,8.00,7\n"
             "\"Three, Student\",103,7003,s3,A,7.25,5.5\n\"Four, Student\",104,7004,s4,A,6.00,\n");
    CHECK_EQ(
        feedback_files(),
        "onestudent_101_5003_feedback.txt|threestudent_103_5006_feedback.txt|twostudent_LATE_102_5005_feedback.txt");
    CHECK_NE(read_file("marks.csv").find(",\"102\",yes,,1,0,"), std::string::npos);

    // As a spreadsheet saves it in much of Europe, with a title and empty rows.
    shell(R"sh(python3 -c "
import csv
rows = [['Marks']] + [[cell.replace('.', ',') for cell in row] for row in csv.reader(open('gradebook.csv'))] + [[''] * 7]
csv.writer(open('gradebook.csv', 'w', encoding='utf-8-sig'), delimiter=';').writerows(rows)")sh")
        .check_clean();
    write_file("adjust.csv", "\xef\xbb\xbfStudent;Points\r\nTHREE Student;1,5\r\n");
    CHECK_EQ(filled_from({"download"}, "--adjust adjust.csv"), filled);
}

TEST_CASE("a class from Moodle") {
    const Workspace workspace;
    repack([](const Handed& student, std::size_t number, const std::string& file) {
        return text("{}_{}_assignsubmission_file{}/{}", student.name, 300 + number, number == 1 ? "" : "_", file);
    });
    write_file("lab.toml", replaced(read_file("lab.toml"), "percent = 10", "percent_per_day = 5"));
    const std::string header =
        "Identifier,Full name,Status,Grade,Maximum Grade,Last modified (grade),Feedback comments\n";
    const std::string rows = "Participant 301,Student One,Submitted for grading,{1},100.00,-,\n"
                             "Participant 302,Student Two,Submitted for grading - 1 day 2 hours late,{2},100.00,-,\n"
                             "Participant 303,Student Three,Submitted for grading,{3},100.00,-,{4}\n"
                             "Participant 304,Student Four,No submission,,100.00,-,\n";
    const auto sheet = [&](const Words& cells) {
        std::string all = header + rows;
        for (std::size_t index = 0; index < cells.size(); ++index) {
            all = replaced(all, text("{{{}}}", index + 1), cells[index]);
        }
        return all;
    };
    write_file("gradebook.csv", "\xef\xbb\xbf" + sheet({"", "", "", ""}));
    write_file("adjust.csv", "student,mark,comment\nStudent Three,6,=<b>\n");
    CHECK_EQ(filled_from(every_form, "--adjust adjust.csv"), sheet({"100", "70", "60", "\"'=&lt;b&gt;\""}));
    CHECK(feedback_files().starts_with("Student One_301_assignsubmission_file_/feedback.txt|"));
    shell("$ABIDE grade lab.toml download.zip").check_refused("grading worksheet");
}

TEST_CASE("a class from Brightspace, in which the last attempt counts") {
    const Workspace workspace;
    repack([](const Handed& student, std::size_t number, const std::string& file) {
        return text("{}-77 - {} - {}/{}", 400 + number, student.name,
                    student.is_late ? "Jan 16, 2027 1201 AM" : "Jan 15, 2027 1159 PM", file);
    });
    write_in_folder("download/401-77 - Student One - Jan 9, 2027 905 PM/list.s", "an earlier attempt");
    write_file("download/index.html", "<html>");
    const std::string header =
        "OrgDefinedId,Last Name,First Name,Lab 4 Points Grade <Numeric MaxPoints:10>,End-of-Line Indicator\n";
    write_file("gradebook.csv",
               header + "#1,One,Student,,#\n#2,Two,Student,,#\n#3,Three,Student,,#\n#4,Four,Student,,#\n");
    CHECK_EQ(filled_from(every_form),
             header + "#1,One,Student,10,#\n#2,Two,Student,7,#\n#3,Three,Student,4,#\n#4,Four,Student,,#\n");
    CHECK(feedback_files().starts_with("401-77 - Student One - Jan 15, 2027 1159 PM/feedback.txt|"));

    // Nobody gets the mark of a namesake, unless the teacher says who is who.
    write_file("gradebook.csv",
               header + "#1,One,Student,,#\n#2,Two,Student,,#\n#3,Three,Student,,#\n#4,One,Student,,#\n");
    const std::string command = "$ABIDE grade lab.toml download --gradebook gradebook.csv --filled filled.csv";
    shell(command).check_says("no row that is surely that of Student One");
    CHECK_EQ(read_file("filled.csv").find(",10,"), std::string::npos);
    shell(command + " --adjust " + write_file("who.csv", "student,gradebook_id\n401,#4\n")).check_clean();
    CHECK_NE(read_file("filled.csv").find("#4,One,Student,10,"), std::string::npos);
}

TEST_CASE("a class from Gradescope, also in shards") {
    const Workspace workspace;
    repack([](const Handed&, std::size_t number, const std::string& file) {
        return text("assignment_5_export/submission_{}/{}", number, file);
    });
    std::string metadata = "---\n";
    for (std::size_t index = 0; index < students.size(); ++index) {
        metadata += text("submission_{0}:\n  :submitters:\n  - :name: {1}\n    :sid: '700{0}'\n    :email: "
                         "s{0}@example.com\n  :created_at: 2027-01-16 {2}.250000000 Z\n",
                         index + 1, students.at(index).name, students.at(index).is_late ? "05:00:10" : "04:59:30");
    }
    shell("$ABIDE grade lab.toml download").check_refused("submission_metadata.yml");
    write_file("download/assignment_5_export/submission_metadata.yml", metadata);
    const std::string filled = filled_from({"download.zip", "download"});
    CHECK_NE(filled.find("9.50,10\n\"Two, Student\",102,7002,s2,A,8.00,7\n\"Three, Student\",103,7003,s3,A,7.25,4\n"),
             std::string::npos);
    shell("for n in 1 2; do $ABIDE grade lab.toml download.zip --shard $n/2 --json part$n.json; done; "
          "$ABIDE merge part?.json --gradebook gradebook.csv --filled merged.csv")
        .check_clean();
    CHECK_EQ(replaced(read_file("merged.csv"), "\r\n", "\n"), filled);
}

TEST_CASE("what looks like a class is never graded as one student") {
    const Workspace workspace;
    repack([](const Handed& student, std::size_t, const std::string& file) {
        return text("Lab4_{}_attempt_2027-01-15_{}", replaced(student.name, " ", ""), file);
    });
    zip_download();
    shell("$ABIDE grade lab.toml download.zip").check_refused("looks like a whole class");
    write_file("submissions/list.s", "whose?");
    shell("$ABIDE grade lab.toml submissions").check_refused("list.s is named for no student");
    auto marks = marks_of("submissions solution", 125);
    CHECK(marks["submissions"]["score"].is_null());
    CHECK_EQ(marks["solution"]["score"], 10);
}

TEST_CASE("a mistake in the teacher's files is refused before any work is done") {
    const Workspace workspace;
    repack_for_canvas();
    const auto with = [](const std::string& adjustments, const std::string& more = "") {
        return shell("$ABIDE grade lab.toml download --gradebook gradebook.csv --adjust " +
                     write_file("a.csv", adjustments) + more);
    };
    with("student,points\n101,1\nnobody,1\n").check_refused("a.csv:3: \"nobody\" names no student");
    with("student,points\n101,1\n7001,2\n").check_refused("a second row");
    with("student,points\n101,one\n").check_refused("not a plain number");
    with("student,pionts\n101,1\n").check_refused("pionts");
    with("student,comment\n101,\"open\n").check_refused("never closed");
    with("student,points\n", " --column 'Lab 9'").check_refused("\"Lab 3\", \"Lab 4\"");
    with("student,points\n", " --filled gradebook.csv").check_refused("would overwrite it");
    zip_download();
    with("student,points\n", " --feedback-zip download.zip").check_refused("would overwrite it");
    write_file("lab.toml", replaced(read_file("lab.toml"), "percent = 10", "percent_per_day = 10"));
    with("student,points\n").check_refused("does not tell by how many days");
    with("student,days_late,mark\n102,2,\nStudent Four,,3\n", " --filled filled.csv").check_clean();
    CHECK_NE(read_file("filled.csv")
                 .find("8.00,6\r\n\"Three, Student\",103,7003,s3,A,7.25,4\r\n\"Four, Student\",104,7004,s4,A,6.00,3"),
             std::string::npos);
}

} // namespace abide::test
