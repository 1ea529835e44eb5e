// The server in Go. protocol.h describes it.
package main

import (
	"bufio"
	"bytes"
	"io"
	"log"
	"net"
	"os"
	"strconv"
	"sync"
	"time"
)

const maxWords, maxWord, maxHeader, batch = 3, 256, 8, 64 * 1024

var idleTime, requestTime time.Duration

var store struct {
	sync.Mutex
	values map[string]*[]byte
	total  int64
}

// Appends the reply to out.
func runCommand(words [][]byte, out []byte) []byte {
	store.Lock()
	defer store.Unlock()
	store.total++
	switch {
	case len(words) == 3 && string(words[0]) == "SET":
		value := store.values[string(words[1])]
		if value == nil {
			value = new([]byte)
			store.values[string(words[1])] = value
		}
		*value = append((*value)[:0], words[2]...)
		return append(out, "+OK\r\n"...)
	case len(words) == 2 && string(words[0]) == "GET":
		value := store.values[string(words[1])]
		if value == nil {
			return append(out, "$-1\r\n"...)
		}
		out = append(strconv.AppendInt(append(out, '$'), int64(len(*value)), 10), "\r\n"...)
		out = append(out, *value...)
	case len(words) == 1 && string(words[0]) == "PING":
		out = append(out, "+PONG"...)
	case len(words) == 2 && string(words[0]) == "INFO":
		out = strconv.AppendInt(append(out, "+total_commands_processed:"...), store.total, 10)
	default:
		out = append(out, "-ERR unknown"...)
	}
	return append(out, "\r\n"...)
}

// Returns -1 if the line is no such header.
func headerValue(line []byte, mark byte, most int) int {
	last := len(line) - 2
	if last < 2 || len(line) > maxHeader || line[0] != mark || line[last] != '\r' {
		return -1
	}
	value := 0
	for _, digit := range line[1:last] {
		if value = 10*value + int(digit-'0'); digit-'0' > 9 || value > most {
			return -1
		}
	}
	return value
}

func readRequest(input *bufio.Reader, words *[maxWords][]byte) int {
	line, _ := input.ReadSlice('\n')
	count := headerValue(line, '*', maxWords)
	for i := 0; i < count; i++ {
		line, _ = input.ReadSlice('\n')
		size := headerValue(line, '$', maxWord)
		if size < 0 {
			return -1
		}
		if cap(words[i]) < size+2 {
			words[i] = make([]byte, size+2)
		}
		if _, err := io.ReadFull(input, words[i][:size+2]); err != nil {
			return -1
		}
		words[i] = words[i][:size]
	}
	return count
}

func ordinary(link net.Conn) {
	input := bufio.NewReader(link)
	var words [maxWords][]byte
	var out []byte
	for {
		if input.Buffered() == 0 {
			link.SetDeadline(time.Now().Add(idleTime))
			if _, err := input.Peek(1); err != nil {
				return
			}
		}
		link.SetDeadline(time.Now().Add(requestTime))
		count := readRequest(input, &words)
		if count < 0 {
			return
		}
		out = runCommand(words[:count], out)
		if input.Buffered() > 0 && len(out) < batch {
			continue
		}
		if _, err := link.Write(out); err != nil {
			return
		}
		out = out[:0]
	}
}

// The size is 0 if the header is not all there. The value is -1 if it is wrong.
func parseHeader(input []byte, mark byte, most int) (size, value int) {
	size = bytes.IndexByte(input, '\n') + 1
	if size == 0 && len(input) < maxHeader {
		return 0, 0
	}
	return size, headerValue(input[:size], mark, most)
}

// The same, for a request and its number of words.
func parseRequest(input []byte, words *[maxWords][]byte) (used, count int) {
	used, count = parseHeader(input, '*', maxWords)
	for i := 0; i < count; i++ {
		header, size := parseHeader(input[used:], '$', maxWord)
		if used += header; size < 0 || header == 0 || len(input) < used+size+2 {
			return 0, min(size, 0)
		}
		words[i] = input[used : used+size]
		used += size + 2
	}
	return used, count
}

func inPlace(link net.Conn) {
	buffer := make([]byte, 16*1024)
	var words [maxWords][]byte
	var out []byte
	link.SetDeadline(time.Now().Add(idleTime))
	for left := 0; ; out = out[:0] {
		got, err := link.Read(buffer[left:])
		input := buffer[:left+got]
		used, count := parseRequest(input, &words)
		for ; used > 0 && count >= 0; used, count = parseRequest(input, &words) {
			out, input = runCommand(words[:count], out), input[used:]
		}
		if err != nil || count < 0 {
			return
		}
		now := time.Now()
		if len(input) == 0 {
			link.SetReadDeadline(now.Add(idleTime))
		} else if left == 0 || len(out) > 0 {
			link.SetReadDeadline(now.Add(requestTime))
		}
		if left = copy(buffer, input); len(out) == 0 {
			continue
		}
		link.SetWriteDeadline(now.Add(requestTime))
		if _, err := link.Write(out); err != nil {
			return
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	serve := map[string]func(net.Conn){"ordinary": ordinary, "in-place": inPlace}[os.Args[1]]
	idleTime = must(time.ParseDuration(os.Args[3] + "ms"))
	requestTime = must(time.ParseDuration(os.Args[4] + "ms"))
	store.values = map[string]*[]byte{}
	listener := must(net.Listen("tcp4", "127.0.0.1:"+os.Args[2]))
	for {
		go func(link net.Conn) {
			defer link.Close()
			serve(link)
		}(must(listener.Accept()))
	}
}
