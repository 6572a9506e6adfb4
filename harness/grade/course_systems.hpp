// How each course system names the files in the archive of a class.
//
//     Canvas       NAME[_LATE]_USERID_FILEID_FILE, all in one folder
//     Moodle       NAME_ID_assignsubmission_file_/FILE; the last _ is absent from 4.1 on, and the / if it has no
//     folders Brightspace  USERID-FOLDERID - NAME - DATE/FILE for each attempt, or with " - " in place of the /
//     Gradescope   submission_NUMBER/FILE, with the students in submission_metadata.yml
#pragma once

#include "harness/grade/lab.hpp"

namespace abide {

/// What the path of a file in a download says.
struct DownloadedFile {
    Student student;  ///< For Gradescope its id is the folder's name, and the metadata tells the rest.
    std::string name; ///< As the student gave it. Empty if it is no file of the student's, such as a text entry.
    std::optional<Moment> time; ///< Of the attempt.
    std::uint64_t serial = 0;   ///< Canvas's number for the file, which is larger for a later upload.
};

/// Nothing if no system names a file so. Folders round the download do not matter.
std::optional<DownloadedFile> read_download_path(const Path& path);

struct GradescopeSubmission {
    std::vector<Student> students;
    std::optional<Moment> time;
};

/// By folder. Throws an Error.
std::map<std::string, GradescopeSubmission> read_gradescope_metadata(const std::string& yaml);

} // namespace abide
