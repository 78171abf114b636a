package e2e

import (
	"bytes"
	wire "encoding/binary"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/fleetplan/fleetplan/internal/testbed"
)

// clientPatience is short so that a client moves on from a member that has no leader.
const clientPatience = time.Second

func askEtcd(host *testbed.Host, path, body string, answer any) bool {
	client := http.Client{Timeout: clientPatience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Post("http://"+host.Address+":2379/v3/"+path, "application/json", strings.NewReader(body))
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK && json.NewDecoder(response.Body).Decode(answer) == nil
}

func writeToEtcd(host *testbed.Host) bool {
	return askEtcd(host, "kv/put", `{"key": "aw==", "value": "dg=="}`, &struct{}{})
}

func leadsEtcd(host *testbed.Host) bool {
	var status struct {
		Leader string
		Header struct {
			ID string `json:"member_id"`
		}
	}
	return askEtcd(host, "maintenance/status", "{}", &status) && status.Leader == status.Header.ID
}

func withZooKeeper(host *testbed.Host, talk func(net.Conn) bool) bool {
	conn, err := net.DialTimeout("tcp", host.Address+":2181", clientPatience)
	if err != nil {
		return false
	}
	defer conn.Close()
	return conn.SetDeadline(time.Now().Add(clientPatience)) == nil && talk(conn)
}

// writeToZooKeeper opens a session, and sets the data of the root node.
func writeToZooKeeper(host *testbed.Host) bool {
	return withZooKeeper(host, func(conn net.Conn) bool {
		exchange := func(fields ...any) []byte {
			var packet []byte
			for _, field := range fields {
				packet = must(wire.Append(packet, wire.BigEndian, field))
			}
			var size uint32
			if _, err := conn.Write(append(wire.BigEndian.AppendUint32(nil, uint32(len(packet))), packet...)); err != nil || wire.Read(conn, wire.BigEndian, &size) != nil {
				return nil
			}
			answer, _ := io.ReadAll(io.LimitReader(conn, int64(size)))
			return answer
		}
		const sessionMillis, setData, anyVersion = int32(2000), int32(5), int32(-1)
		if exchange(int32(0), int64(0), sessionMillis, int64(0), int32(16), [16]byte{}) == nil {
			return false
		}
		// The answer starts with the request's number, a transaction ID and an error code.
		answer := exchange(int32(1), setData, int32(1), []byte("/"), int32(1), []byte("v"), anyVersion)
		return len(answer) > 16 && wire.BigEndian.Uint32(answer[12:]) == 0
	})
}

func leadsZooKeeper(host *testbed.Host) bool {
	return withZooKeeper(host, func(conn net.Conn) bool {
		_, _ = io.WriteString(conn, "srvr") // A failure shows as an empty answer.
		answer, _ := io.ReadAll(conn)
		return bytes.Contains(answer, []byte("Mode: leader"))
	})
}
