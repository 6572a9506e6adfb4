//! Tests that lean on what Rust's standard library needs from macOS.
#![cfg(test)]

use std::cell::RefCell;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{mpsc, Arc, Condvar, Mutex, RwLock};
use std::time::{Duration, Instant, UNIX_EPOCH};
use std::{env, fs, hint::black_box, panic, thread};

struct Counted(&'static AtomicUsize);

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.fetch_add(1, SeqCst);
    }
}

#[test]
fn threads_share_work() {
    let total = RwLock::new(0);
    let (sender, receiver) = mpsc::channel();
    thread::scope(|scope| {
        for index in 0..8 {
            let (sender, total) = (sender.clone(), &total);
            scope.spawn(move || {
                (0..10_000).for_each(|_| *total.write().unwrap() += 1);
                sender.send(index).unwrap();
            });
        }
    });
    assert_eq!(receiver.try_iter().sum::<i32>(), 28);
    assert_eq!(*total.read().unwrap(), 80_000);
}

#[test]
fn waits_end_by_time_or_by_notice() {
    let shared = Arc::new((Mutex::new(false), Condvar::new()));
    let (start, short) = (Instant::now(), Duration::from_millis(5));
    assert!(shared.1.wait_timeout_while(shared.0.lock().unwrap(), short, |done| !*done).unwrap().1.timed_out());
    assert!(mpsc::channel::<()>().1.recv_timeout(short).is_err());
    assert!(start.elapsed() >= short);
    let other = shared.clone();
    thread::spawn(move || {
        *other.0.lock().unwrap() = true;
        other.1.notify_one();
    });
    assert!(*shared.1.wait_while(shared.0.lock().unwrap(), |done| !*done).unwrap());
}

#[test]
fn thread_locals_are_dropped() {
    static DROPS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static LOCAL: RefCell<Option<Counted>> = RefCell::new(None));
    thread::spawn(|| LOCAL.set(Some(Counted(&DROPS)))).join().unwrap();
    assert_eq!(DROPS.load(SeqCst), 1);
}

#[test]
#[should_panic(expected = "index out of bounds")]
fn an_index_panics() {
    black_box(black_box(vec![1, 2])[black_box(2)]);
}

#[test]
fn unwinding_drops_and_keeps_registers() {
    static DROPS: AtomicUsize = AtomicUsize::new(0);
    #[inline(never)]
    fn descend(depth: u32, scale: f64) -> f64 {
        let _counted = Counted(&DROPS);
        assert!(depth != 0);
        scale * descend(depth - 1, black_box(scale * 2.0))
    }
    let (whole, real) = (black_box(7_u64), black_box(1.5_f64));
    assert!(panic::catch_unwind(|| descend(20, 3.0)).is_err());
    assert_eq!((DROPS.load(SeqCst), whole, real), (21, 7, 1.5));
    assert!(thread::spawn(|| descend(2, 1.0)).join().is_err());
}

#[test]
fn a_backtrace_names_its_functions() {
    #[inline(never)]
    fn describe_callers() -> String {
        black_box(std::backtrace::Backtrace::force_capture().to_string())
    }
    let callers = describe_callers();
    assert!(callers.contains("describe_callers") && callers.contains("thread_start"), "{callers}");
}

#[test]
fn files_and_folders() {
    let folder = env::temp_dir().join(format!("guest-{}", std::process::id()));
    fs::create_dir_all(folder.join("inner")).unwrap();
    fs::write(folder.join("inner/first"), "contents").unwrap();
    assert_eq!(fs::copy(folder.join("inner/first"), folder.join("second")).unwrap(), 8);
    assert_eq!(fs::read_to_string(folder.join("second")).unwrap(), "contents");
    let (file, time) = (fs::File::open(folder.join("second")).unwrap(), UNIX_EPOCH + Duration::from_secs(1000));
    file.set_modified(time).unwrap();
    assert_eq!(file.metadata().unwrap().modified().unwrap(), time);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    fs::remove_dir_all(&folder).unwrap();
    assert_eq!(fs::metadata(&folder).unwrap_err().kind(), std::io::ErrorKind::NotFound);
}

#[test]
fn sockets() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || TcpStream::connect(address).unwrap().write_all(&vec![7; 1 << 20]).unwrap());
    assert_eq!(listener.accept().unwrap().0.read_to_end(&mut Vec::new()).unwrap(), 1 << 20);
    let (mut one, _other) = UnixStream::pair().unwrap();
    one.set_read_timeout(Some(Duration::from_millis(2))).unwrap();
    assert_eq!(one.read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
fn children() {
    assert_eq!(Command::new("echo").arg("host").output().unwrap().stdout, b"host\n");
    assert_eq!(Command::new("/no/such/program").spawn().unwrap_err().kind(), std::io::ErrorKind::NotFound);
    assert_eq!(Command::new("sh").args(["-c", "kill -USR1 $$"]).status().unwrap().signal(), Some(30));
    let listing = Command::new(env::current_exe().unwrap()).arg("--list").output().unwrap();
    assert!(String::from_utf8(listing.stdout).unwrap().contains("children: test"));
}
