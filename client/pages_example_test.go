package client_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"

	"github.com/headroom/headroom/client"
)

func ExamplePages() {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("page") == "2" {
			fmt.Fprint(w, `["cedar"]`)
			return
		}
		w.Header().Set("Link", `</trees?page=2>; rel="next"`)
		fmt.Fprint(w, `["ash","birch"]`)
	}))
	defer api.Close()

	c, _ := client.New(client.Config{})
	req, _ := http.NewRequest(http.MethodGet, api.URL+"/trees", nil)
	for page, err := range client.Pages(c, req, nil) {
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Printf("%s\n", page.Body)
		// To be able to resume, save page.Next here.
	}
	// Output:
	// ["ash","birch"]
	// ["cedar"]
}

func ExamplePages_cursor() {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("after") == "b+" {
			fmt.Fprint(w, `{"trees":["cedar"]}`)
			return
		}
		fmt.Fprint(w, `{"trees":["ash","birch"],"cursor":"b+"}`)
	}))
	defer api.Close()

	next := func(page client.Page) (string, error) {
		var body struct{ Cursor string }
		if err := json.Unmarshal(page.Body, &body); err != nil || body.Cursor == "" {
			return "", err
		}
		return "?after=" + url.QueryEscape(body.Cursor), nil
	}
	req, _ := http.NewRequest(http.MethodGet, api.URL+"/trees", nil)
	for page, err := range client.Pages(http.DefaultClient, req, next) {
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Printf("%s\n", page.Body)
	}
	// Output:
	// {"trees":["ash","birch"],"cursor":"b+"}
	// {"trees":["cedar"]}
}
