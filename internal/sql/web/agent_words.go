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
Edge:            edg edga edgios edge
Opera:           opr opios opt opx
`

// engineWords name the browsers that others claim to be.
const engineWords = `
Opera:     opera
IE:        msie trident
Firefox:   firefox fxios
Chrome:    chrome crios chromium headlesschrome
Konqueror: konqueror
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

const deviceWords = `
mobile: iemobile wpdesktop
tv:     tv smarttv googletv androidtv appletv tvos hbbtv nettv bravia netcast webappmanager roku crkey chromecast
tv:     aftb aftm aftmm aftn aftka aftkm aftr afts aftss aftsss aftt mibox mitv shield xbox playstation wiiu wii
tablet: ipad ipados kindle playbook switch
mobile: iphone ipod kaios blackberry midp symbian symbianos maui
`

// botEndings are how the names of most bots end, as in Googlebot and Bytespider.
var botEndings = [...]string{
	"bot", "spider", "crawler", "scraper", "fetcher", "archiver", "checker", "scanner", "validator", "monitor",
	"preview",
}

// innocentWords end as a bot's name does, but are brands of devices.
const innocentWords = `cubot hotbot`

// botWords are the words of the bots that have neither such an ending nor a URL in their headers.
const botWords = crawlerWords + assistantWords + previewerWords + monitorWords + headlessWords + feedReaderWords

const crawlerWords = `
bots crawl crawling slurp mediapartners googleother inspectiontool appengine favicon aloud daumoa yeti ezooms
nutch heritrix scrapy httrack sitesucker sleuth siteexplorer ahrefs semrush dataprovider netcraft builtwith
wappalyzer binlar larbin censysinspect expanse zgrab masscan nmap nikto nuclei sqlmap wpscan nessus openvas
`

const assistantWords = `
anthropic cohere externalagent firecrawl googleagent mistralai notebooklm novaact
`

const previewerWords = `
facebookexternalhit facebookcatalog embedly iframely vkshare googleimageproxy yahoomailproxy flipboardproxy
imgproxy cardyb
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

// toolWords name HTTP libraries and command-line clients. They also name the companies and apps whose servers fetch
// pages, and whose apps on a phone say the same word.
const toolWords = `
curl libcurl pycurl wget libfetch httpie aria python urllib aiohttp httpx java httpclient httpasyncclient okhttp
ktor jersey reactornetty client resty fasthttp colly node nodejs undici axios superagent deno bun ruby faraday
typhoeus php guzzlehttp wordpress libwww lwp perl dart reqwest hackney restsharp powershell windowspowershell winhttp
winhttprequest indy postmanruntime insomnia jmeter apachebench gatling locust
google whatsapp chatgpt claude perplexity
`
