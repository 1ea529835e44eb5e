//! The Redis-protocol server on tokio. ../resp/protocol.h describes it.
use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{ErrorKind, Result, Write};
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::{timeout, timeout_at, Instant};

const MAX_WORDS: usize = 3;
const MAX_WORD: usize = 256;
const MAX_HEADER: usize = 8;
const BATCH: usize = 64 * 1024;

#[derive(Clone, Copy)]
struct Limits {
    idle: Duration,
    request: Duration,
}

#[derive(Default)]
struct Store {
    values: HashMap<Vec<u8>, Vec<u8>>,
    total: u64,
}

thread_local! {
    static STORE: RefCell<Store> = RefCell::default();
}

/// Appends the reply to `out`.
fn run_command(words: &[&[u8]], out: &mut Vec<u8>) -> Result<()> {
    STORE.with_borrow_mut(|store| {
        store.total += 1;
        match *words {
            [b"SET", key, value] => {
                match store.values.get_mut(key) {
                    Some(kept) => value.clone_into(kept),
                    None => drop(store.values.insert(key.into(), value.into())),
                }
                out.extend(b"+OK");
            }
            [b"GET", key] => match store.values.get(key) {
                Some(value) => write!(out, "${}\r\n", value.len()).map(|()| out.extend(value))?,
                None => out.extend(b"$-1"),
            },
            [b"PING"] => out.extend(b"+PONG"),
            [b"INFO", _] => write!(out, "+total_commands_processed:{}", store.total)?,
            _ => out.extend(b"-ERR unknown"),
        }
        out.extend(b"\r\n");
        Ok(())
    })
}

fn header_value(line: &[u8], mark: u8, most: usize) -> Result<usize> {
    let digits = line.strip_prefix(&[mark]).and_then(|rest| rest.strip_suffix(b"\r\n"));
    let value = digits.filter(|digits| !digits.is_empty()).and_then(|digits| {
        let add = |sum, digit: &u8| digit.is_ascii_digit().then(|| 10 * sum + *digit as usize - 48);
        digits.iter().try_fold(0, add)
    });
    value.filter(|&value| value <= most).ok_or(ErrorKind::InvalidData.into())
}

async fn ordinary(socket: TcpStream, limits: Limits) -> Result<()> {
    let mut link = BufReader::new(socket);
    let (mut line, mut out) = (Vec::new(), Vec::new());
    let mut words: [Vec<u8>; MAX_WORDS] = Default::default();
    while !timeout(limits.idle, link.fill_buf()).await??.is_empty() {
        timeout(limits.request, async {
            (&mut link).take(MAX_HEADER as u64).read_until(b'\n', &mut line).await?;
            let count = header_value(&line, b'*', MAX_WORDS)?;
            for word in words.iter_mut().take(count) {
                line.clear();
                (&mut link).take(MAX_HEADER as u64).read_until(b'\n', &mut line).await?;
                word.resize(header_value(&line, b'$', MAX_WORD)? + 2, 0);
                link.read_exact(word).await?;
                word.truncate(word.len() - 2);
            }
            line.clear();
            run_command(&words.each_ref().map(Vec::as_slice)[..count], &mut out)?;
            if link.buffer().is_empty() || out.len() >= BATCH {
                link.write_all(&out).await?;
                out.clear();
            }
            Result::Ok(())
        })
        .await??;
    }
    Ok(())
}

/// Takes a header off the front of `input`, unless it is not all there.
fn take_header(input: &mut &[u8], mark: u8, most: usize) -> Result<Option<usize>> {
    let size = match input.iter().take(MAX_HEADER).position(|&byte| byte == b'\n') {
        None if input.len() < MAX_HEADER => return Ok(None),
        found => found.map_or(0, |last| last + 1),
    };
    let (line, rest) = input.split_at(size);
    *input = rest;
    header_value(line, mark, most).map(Some)
}

/// Answers the complete requests, and returns how many bytes they had.
fn answer_all(all: &[u8], out: &mut Vec<u8>) -> Result<usize> {
    let mut input = all;
    loop {
        let done = all.len() - input.len();
        let mut words: [&[u8]; MAX_WORDS] = Default::default();
        let Some(count) = take_header(&mut input, b'*', MAX_WORDS)? else { return Ok(done) };
        for word in words.iter_mut().take(count) {
            match take_header(&mut input, b'$', MAX_WORD)? {
                Some(size) if input.len() >= size + 2 => {
                    (*word, input) = (&input[..size], &input[size + 2..]);
                }
                _ => return Ok(done),
            }
        }
        run_command(&words[..count], out)?;
    }
}

async fn in_place(mut socket: TcpStream, limits: Limits) -> Result<()> {
    let (mut input, mut out) = (Vec::with_capacity(16 * 1024), Vec::new());
    let (mut deadline, mut left) = (Instant::now() + limits.idle, 0);
    while timeout_at(deadline, socket.read_buf(&mut input)).await?? > 0 {
        let done = answer_all(&input, &mut out)?;
        let now = Instant::now();
        if done > 0 || left == 0 {
            deadline = now + if done < input.len() { limits.request } else { limits.idle };
        }
        input.drain(..done);
        left = input.len();
        timeout_at(now + limits.request, socket.write_all(&out)).await??;
        out.clear();
    }
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().collect();
    let number = |at: usize| arguments[at].parse::<u64>().expect("a number");
    let [idle, request] = [3, 4].map(|at| Duration::from_millis(number(at)));
    let socket = TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], number(2) as u16).into())?;
    let listener = socket.listen(4096)?;
    loop {
        let (link, _) = listener.accept().await?;
        link.set_nodelay(true)?;
        match arguments[1].as_str() {
            "in-place" => tokio::spawn(in_place(link, Limits { idle, request })),
            _ => tokio::spawn(ordinary(link, Limits { idle, request })),
        };
    }
}
