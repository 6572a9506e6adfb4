// Streams, descriptors and folders. It must print the same on Linux and on macOS.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define SHOW(call) printf("%s = %ld\n", #call, (long)(call))

static void streams(void) {
    char buffer[16] = "";
    char* line = NULL;
    size_t size = 0;
    FILE* file = fopen("folder/text", "w+");
    SHOW(fwrite("first\nsecond line\n", 2, 9, file));
    SHOW(ftell(file));
    rewind(file);
    SHOW(fgets(buffer, 4, file) == buffer && strcmp(buffer, "fir") == 0);
    SHOW(ungetc('R', file));
    SHOW(getline(&line, &size, file));
    SHOW(fread(buffer, 5, 3, file));
    SHOW(feof(file) != 0);
    SHOW(fclose(file));
    file = fopen("folder/text", "a");
    fputs(line, file);
    SHOW(fclose(file));
    SHOW(fopen("folder/text", "wx") == NULL && errno == EEXIST);
    free(line);
}

static void descriptors(void) {
    struct stat status;
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 5};
    const int file = open("folder/data", O_RDWR | O_CREAT | O_EXCL | O_APPEND, 0640);
    SHOW(write(file, "0123456789", 10));
    SHOW((fcntl(file, F_GETFL) & (O_ACCMODE | O_APPEND)) == (O_RDWR | O_APPEND));
    SHOW(fcntl(file, F_SETLK, &lock));
    SHOW(fcntl(file, F_GETLK, &lock) == 0 && lock.l_type == F_UNLCK);
    SHOW(fstat(file, &status));
    printf("%o %ld %d\n", status.st_mode, (long)status.st_size, (int)status.st_nlink);
    const char* mapped = mmap(NULL, 10, PROT_READ, MAP_PRIVATE, file, 0);
    SHOW(mapped[7]);
    SHOW(write(file, (const void*)8, 1) == -1 && errno == EFAULT);
    SHOW(close(file));
    SHOW(close(file) == -1 && errno == EBADF);
    SHOW(symlink("loop", "folder/loop"));
    SHOW(stat("folder/loop", &status) == -1 && errno == ELOOP);
    SHOW(lstat("folder/loop", &status) == 0 && S_ISLNK(status.st_mode));
}

int main(void) {
    umask(022);
    SHOW(mkdir("folder", 0755));
    streams();
    descriptors();
    SHOW(rmdir("folder") == -1 && errno == ENOTEMPTY);
    puts(strerror(errno));
    DIR* folder = opendir("folder");
    int removed = 0;
    for (const struct dirent* entry = NULL; (entry = readdir(folder)) != NULL;) {
        removed += entry->d_name[0] != '.' && unlinkat(dirfd(folder), entry->d_name, 0) == 0;
    }
    SHOW(removed);
    SHOW(closedir(folder));
    SHOW(unlinkat(AT_FDCWD, "folder", AT_REMOVEDIR));
    return 0;
}
