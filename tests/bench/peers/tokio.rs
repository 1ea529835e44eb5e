//! Peer: tokio on the current_thread runtime. docs/performance.md defines the workloads.
use futures_util::stream::{FuturesUnordered, StreamExt};
use std::cell::Cell;
use std::future::{pending, Future};
use std::pin::pin;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::mpsc;
use tokio::task::{spawn, yield_now, JoinHandle, JoinSet};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

const HOUR: Duration = Duration::from_secs(3600);

thread_local! {
    static ENTERED: Cell<u64> = const { Cell::new(0) };
    static CLEANUPS: Cell<u64> = const { Cell::new(0) };
    static SEED: Cell<u32> = const { Cell::new(1) };
}

struct Cleanup;

impl Cleanup {
    fn new() -> Self {
        ENTERED.set(ENTERED.get() + 1);
        Cleanup
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        CLEANUPS.set(CLEANUPS.get() + 1);
    }
}

// ---- Measuring ----

#[derive(Default)]
struct Meter {
    n: u64,
    mark: Cell<u64>,
    spent: Cell<u64>,
    rounds: Cell<u64>,
    until: Cell<Option<Instant>>,
    warm: Cell<bool>,
    operations: Cell<u64>,
    in_round: Cell<u64>,
    result: Cell<Option<f64>>,
}

thread_local!(static METER: Meter = Meter { n: size(), ..Meter::default() });

fn size() -> u64 {
    std::env::args().nth(2).and_then(|n| n.parse().ok()).expect("usage: WORKLOAD N")
}

fn cpu_ns() -> u64 {
    let mut t = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut t) };
    t.tv_sec as u64 * 1_000_000_000 + t.tv_nsec as u64
}

impl Meter {
    fn begin(&self) {
        self.mark.set(cpu_ns());
    }

    /// Ends a round of n operations that began at `mark`; false after the last.
    fn lap(&self) -> bool {
        let (cpu, wall) = (cpu_ns(), Instant::now());
        let spent = self.spent.get() + cpu - self.mark.replace(cpu);
        self.spent.set(spent);
        self.rounds.set(self.rounds.get() + 1);
        if self.until.get().is_none() {
            self.until.set(Some(wall + ms(100) - Duration::from_nanos(spent)));
        }
        if Some(wall) < self.until.get() {
            return true;
        }
        if self.warm.replace(true) {
            self.result.set(Some(spent as f64 / (self.rounds.get() * self.n) as f64));
            return false;
        }
        self.spent.set(0);
        self.rounds.set(0);
        self.until.set(Some(wall + ms(500)));
        true
    }

    /// Called by a worker after each operation: whether to start another.
    fn again(&self) -> bool {
        self.operations.set(self.operations.get() + 1);
        self.in_round.set(self.in_round.get() + 1);
        if self.in_round.get() == self.n && self.result.get().is_none() {
            self.in_round.set(0);
            self.lap();
        }
        self.result.get().is_none()
    }
}

fn resident() -> f64 {
    let statm = std::fs::read_to_string("/proc/self/statm").unwrap();
    let pages: Vec<f64> = statm.split_whitespace().map(|p| p.parse().unwrap()).collect();
    (pages[1] - pages[2]) * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as f64
}

fn random_below(bound: u32) -> u32 {
    SEED.set(SEED.get().wrapping_mul(1664525).wrapping_add(1013904223));
    (SEED.get() >> 16) % bound
}

fn ms(count: u32) -> Duration {
    Duration::from_millis(count.into())
}

// ---- Workloads ----

async fn turn(value: u64) -> u64 {
    yield_now().await;
    value
}

async fn part(value: u64) -> u64 {
    let _cleanup = Cleanup::new();
    yield_now().await;
    value
}

async fn forever() {
    let _cleanup = Cleanup::new();
    pending().await
}

async fn spawn_and_sum<F>(n: u64, task: impl Fn() -> F) -> u64
where
    F: Future<Output = u64> + Send + 'static,
{
    let tasks: Vec<_> = (0..n).map(|_| spawn(task())).collect();
    let mut sum = 0;
    for task in tasks {
        sum += task.await.unwrap();
    }
    sum
}

async fn until_parked(n: u64) {
    while ENTERED.get() - CLEANUPS.get() < n {
        yield_now().await;
    }
}

async fn cancel_all(tasks: Vec<JoinHandle<()>>) {
    tasks.iter().for_each(JoinHandle::abort);
    for task in tasks {
        assert!(task.await.unwrap_err().is_cancelled());
    }
    assert_eq!(CLEANUPS.get(), ENTERED.get());
}

async fn deadline_worker() -> u64 {
    let mut sum = 0;
    loop {
        sum += timeout(ms(30_000 + random_below(1000)), turn(1)).await.unwrap();
        if !METER.with(Meter::again) {
            return sum;
        }
    }
}

async fn hop_worker(other: tokio::runtime::Handle) -> u64 {
    let mut sum = 0;
    loop {
        sum += other.spawn(async { 1 }).await.unwrap();
        if !METER.with(Meter::again) {
            return sum;
        }
    }
}

fn other_runtime() -> tokio::runtime::Handle {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().event_interval(1024).build().unwrap();
    let handle = runtime.handle().clone();
    std::thread::spawn(move || runtime.block_on(pending::<()>()));
    handle
}

async fn request_worker() -> u64 {
    let mut sum = 0;
    loop {
        let gather = async { tokio::join!(part(1), part(2), part(3)) };
        let (a, b, c) = timeout(ms(5000), gather).await.unwrap();
        sum += a + b + c;
        if !METER.with(Meter::again) {
            return sum;
        }
    }
}

async fn expiring() -> u64 {
    timeout(ms(1 + random_below(50)), forever()).await.is_err().into()
}

async fn sleeping() {
    let _cleanup = Cleanup::new();
    sleep(HOUR).await;
}

/// Aborting this drops the children: twice as fast as aborting n spawned tasks.
async fn parent_of_sleepers(n: u64) {
    let mut children: FuturesUnordered<_> = (0..n).map(|_| sleeping()).collect();
    while children.next().await.is_some() {}
}

async fn parked() {
    timeout(HOUR, forever()).await.unwrap()
}

/// There are no callbacks: polling `cancelled()` registers a waker, dropping it unregisters.
fn token_cycle(parent: &CancellationToken) {
    let child = parent.child_token();
    let cancelled = pin!(child.cancelled());
    assert!(cancelled.poll(&mut Context::from_waker(Waker::noop())).is_pending());
}

async fn receive_from_senders(n: u64) -> u64 {
    let (sender, mut receiver) = mpsc::channel(64);
    for _ in 0..n {
        let sender = sender.clone();
        spawn(async move { while sender.send(1).await.is_ok() {} });
    }
    let mut sum = 0;
    loop {
        sum += receiver.recv().await.unwrap();
        if !METER.with(Meter::again) {
            return sum;
        }
    }
}

async fn respond(mut stream: TcpStream) -> std::io::Result<()> {
    const REPLY: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
    let (mut buffer, mut newlines) = ([0; 1024], 0);
    stream.set_nodelay(true)?;
    loop {
        let size = timeout(ms(30_000), stream.read(&mut buffer)).await??;
        if size == 0 {
            return Ok(());
        }
        for &byte in &buffer[..size] {
            if byte != b'\r' {
                newlines = if byte == b'\n' { newlines + 1 } else { 0 };
            }
            if newlines == 2 {
                newlines = 0;
                timeout(ms(30_000), stream.write_all(REPLY)).await??;
            }
        }
    }
}

async fn serve() -> std::io::Result<()> {
    let socket = TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let listener = socket.listen(8192)?;
    println!("port {}", listener.local_addr()?.port());
    loop {
        spawn(respond(listener.accept().await?.0));
    }
}

async fn run(workload: String, n: u64) {
    let begin = || METER.with(Meter::begin);
    let operations = || METER.with(|m| m.operations.get());
    let mut more = true;
    begin();
    match workload.as_str() {
        "spawn" => {
            while more {
                assert_eq!(spawn_and_sum(n, || turn(1)).await, n);
                more = METER.with(Meter::lap);
            }
        }
        "deadline" => assert_eq!(spawn_and_sum(n, deadline_worker).await, operations()),
        "expire" => {
            while more {
                assert_eq!(spawn_and_sum(n, expiring).await, n);
                assert_eq!(CLEANUPS.replace(0), n);
                more = METER.with(Meter::lap);
            }
        }
        "cancel" => {
            while more {
                let parent = spawn(parent_of_sleepers(n));
                until_parked(n).await;
                begin();
                cancel_all(vec![parent]).await;
                more = METER.with(Meter::lap);
            }
        }
        "request" => {
            assert_eq!(spawn_and_sum(n, request_worker).await, 6 * operations());
            assert_eq!(CLEANUPS.get(), 3 * operations());
        }
        "token" => {
            let parent = CancellationToken::new();
            let children: Vec<_> = (0..n).map(|_| parent.child_token()).collect();
            begin();
            while more {
                (0..n).for_each(|_| token_cycle(&parent));
                more = METER.with(Meter::lap);
            }
            parent.cancel();
            assert!(children.iter().all(CancellationToken::is_cancelled));
        }
        "parked" => {
            let before = resident();
            let tasks = (0..n).map(|_| spawn(parked())).collect();
            until_parked(n).await;
            METER.with(|m| m.result.set(Some((resident() - before) / n as f64)));
            cancel_all(tasks).await;
        }
        "group" => {
            while more {
                let mut group = JoinSet::new();
                for _ in 0..n {
                    group.spawn(part(1));
                }
                while let Some(value) = group.join_next().await {
                    assert_eq!(value.unwrap(), 1);
                }
                assert_eq!(CLEANUPS.replace(0), n);
                more = METER.with(Meter::lap);
            }
        }
        "channel" => assert_eq!(spawn(receive_from_senders(n)).await.unwrap(), operations()),
        "hop" => {
            let other = other_runtime();
            assert_eq!(spawn_and_sum(n, || hop_worker(other.clone())).await, operations());
        }
        "serve" => serve().await.unwrap(),
        _ => std::process::exit(77),
    }
    println!("{workload} {n} {:.1}", METER.with(|m| m.result.get().unwrap()));
}

fn main() {
    let workload = std::env::args().nth(1).expect("usage: WORKLOAD N");
    // The default polls for I/O after every 61 tasks; libuv polls once per iteration.
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().event_interval(1024).build().unwrap();
    runtime.block_on(run(workload, size()));
}
