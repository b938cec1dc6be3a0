// Command serve runs the example shop, for trying the refund agent with a real model.
package main

import (
	"flag"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/rein-harness/rein/examples/refunds/shop"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:7430", "the address to listen on")
	flag.Parse()
	token := os.Getenv("SHOP_TOKEN")
	if token == "" {
		log.Fatal("set SHOP_TOKEN to the token that the shop is to expect")
	}
	log.Printf("the shop is at http://%s", *listen)
	log.Fatal((&http.Server{Addr: *listen, Handler: shop.New(token), ReadHeaderTimeout: 10 * time.Second}).ListenAndServe())
}
