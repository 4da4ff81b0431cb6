// Command web is the dev server and the fetcher of the tests of jobs over MCP:
// "web serve TEXT" serves TEXT on loopback, and "web get URL" prints a page.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
)

func main() {
	if os.Args[1] == "get" {
		response, err := http.Get(os.Args[2])
		if err != nil {
			log.Fatal(err)
		}
		_, err = io.Copy(os.Stdout, response.Body)
		if err := errors.Join(err, response.Body.Close()); err != nil {
			log.Fatal(err)
		}
		return
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("listening on http://%s\n", listener.Addr())
	log.Fatal(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, os.Args[2]) })))
}
