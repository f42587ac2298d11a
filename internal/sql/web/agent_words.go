package web

// These lists hold whole words of a User-Agent header, in lower case. In the lists of names, each line has a name and
// the words that give it, and the earliest line wins.

// browserWords name the browsers, and the apps with a browser inside, that also claim to be another.
const browserWords = `
Instagram:       instagram
Facebook:        fban fbav
TikTok:          tiktok bytedancewebview musical trill
Snapchat:        snapchat
LinkedIn:        linkedinapp
Pinterest:       pinterest
X:               twitter twitterandroid
WeChat:          micromessenger
LINE:            line
Google App:      gsa
DuckDuckGo:      duckduckgo ddg
UC Browser:      ucbrowser ucweb
Mi Browser:      miuibrowser
QQ Browser:      qqbrowser mqqbrowser
Whale:           whale
Huawei Browser:  huaweibrowser
Yandex Browser:  yabrowser
Amazon Silk:     silk
Samsung Browser: samsungbrowser
Vivaldi:         vivaldi
Falkon:          falkon
Edge:            edg edga edgios edge
Opera:           opr opios opt opx
`

// engineWords name the browsers that others claim to be, and those that claim to be no other.
const engineWords = `
Opera:     opera
IE:        msie trident
Firefox:   firefox fxios
Chrome:    chrome crios chromium headlesschrome
Konqueror: konqueror
Lynx:      lynx
Safari:    safari mobilesafari
`

const osWords = `
Windows Phone: iemobile wpdesktop
Xbox:          xbox
PlayStation:   playstation
Nintendo:      nintendo
Tizen:         tizen
webOS:         webos netcast webappmanager
Roku:          roku
tvOS:          tvos appletv
KaiOS:         kaios
HarmonyOS:     openharmony
BlackBerry:    blackberry
Android:       android
iOS:           iphone ipad ipod ios ipados
ChromeOS:      cros
Windows:       windows
MacOS:         macintosh macos macbookpro macbookair imac
FreeBSD:       freebsd
OpenBSD:       openbsd
Linux:         linux ubuntu
`

// deviceWords put Apple's handhelds before TVs, since an app on one may have "TV" in its name.
const deviceWords = `
mobile: iemobile wpdesktop
tablet: ipad ipados
mobile: iphone ipod
tv:     tv smarttv googletv androidtv appletv tvos hbbtv nettv bravia netcast webappmanager roku crkey chromecast
tv:     dtv sonydtv viera vidaa mibox mitv xbox playstation nintendo
tablet: kindle playbook
mobile: kaios blackberry midp symbian symbianos wap
`

// botEndings are how the names of most bots end, as in Googlebot and Bytespider.
const botEndings = `bot bots spider crawl crawler scraper fetcher archiver checker scanner validator monitor preview`

// innocentWords end as a bot's name does, but are brands of devices, which some apps give outside the model's place.
const innocentWords = `cubot`

// botWords are the words of the bots that have neither such an ending nor a URL in their headers.
const botWords = crawlerWords + assistantWords + previewerWords + monitorWords + headlessWords + feedReaderWords

const crawlerWords = `
crawling slurp mediapartners googleother inspectiontool appengine favicon aloud daumoa ezooms linkcheck
nutch heritrix scrapy httrack sitesucker sleuth siteexplorer ahrefs semrush dataprovider netcraft builtwith
wappalyzer whatweb binlar larbin censysinspect expanse zgrab masscan nmap nikto nuclei sqlmap wpscan nessus
openvas siteimprove mshots webcopier
`

const assistantWords = `
anthropic cohere externalagent firecrawl googleagent manus mistralai notebooklm novaact
`

const previewerWords = `
facebookexternalhit facebookcatalog embedly iframely vkshare googleimageproxy yahoomailproxy flipboardproxy
imgproxy cardyb thumbor
`

const monitorWords = `
pingdom statuscake uptime uptimia monitoring synthetics synthetic datadog newrelicpinger ruxitsynthetic catchpoint
checkly gtmetrix lighthouse pagespeed ptst nagios zabbix icinga prometheus blackbox healthcheck googlehc probe
googlestackdrivermonitoring
`

const headlessWords = `
headless headlesschrome phantomjs slimerjs puppeteer playwright selenium webdriver cypress htmlunit jsdom
prerender wkhtmltopdf wkhtmltoimage
`

const feedReaderWords = `
feedbin feedly feedburner feedparser universalfeedparser simplepie newsblur inoreader theoldreader subscribers rss
`

// toolWords name HTTP libraries, command-line clients, and companies that have both apps and servers that fetch pages.
// Such a word shows a bot unless the header also names a browser, a phone, a tablet or a TV.
const toolWords = `
curl libcurl pycurl wget libfetch httpie aria python urllib aiohttp httpx java httpclient httpasyncclient okhttp
ktor jersey reactornetty resty fasthttp colly node nodejs undici axios superagent deno bun ruby faraday
typhoeus php guzzlehttp wordpress libwww lwp perl dart reqwest hackney restsharp powershell windowspowershell winhttp
winhttprequest indy postmanruntime insomnia jmeter apachebench gatling locust
http mechanize ahc goose newspaper camo cloudfront zapier site
google whatsapp chatgpt claude perplexity
`
