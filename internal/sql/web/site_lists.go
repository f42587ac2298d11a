package web

// Each line of these lists is one site. Its first word is its name, which is the source of a visit from a search
// engine. The other words are:
//
//   - other names that people give it in utm_source, which have no dot;
//   - its hosts, where a final .* stands for .com and for each country's suffix;
//   - the ids of its Android apps, after "app:".

const searchSites = `
google      google.* adwords googleads google_ads google-ads app:com.google.android.googlequicksearchbox
bing        bing.com www2.bing.com www4.bing.com bingads bing_ads bing-ads microsoft app:com.microsoft.bing
yahoo       yahoo.* search.yahoo.*
duckduckgo  duckduckgo.com html.duckduckgo.com lite.duckduckgo.com app:com.duckduckgo.mobile.android
yandex      yandex.* ya.ru app:ru.yandex.searchplugin
baidu       baidu.com app:com.baidu.searchbox
sogou       sogou.com wap.sogou.com
so.com      so.com
shenma      sm.cn
naver       naver.com search.naver.com app:com.nhn.android.search
daum        daum.net search.daum.net
coccoc      coccoc.com
seznam      seznam.cz
mail.ru     go.mail.ru
rambler     nova.rambler.ru
ecosia      ecosia.org app:com.ecosia.android
brave       search.brave.com
startpage   startpage.com
qwant       qwant.com lite.qwant.com
kagi        kagi.com
mojeek      mojeek.com
swisscows   swisscows.com
metager     metager.de metager.org
presearch   presearch.com
petal       petalsearch.com
aol         search.aol.*
ask         ask.com
dogpile     dogpile.com
lycos       search.lycos.com
t-online    suche.t-online.de
web.de      suche.web.de
gmx         suche.gmx.net search.gmx.*
`

const socialSites = `
facebook       facebook.com fb.com fb.me fb meta facebook_ads facebook-ads app:com.facebook.katana app:com.facebook.lite
messenger      messenger.com m.me app:com.facebook.orca
instagram      instagram.com ig app:com.instagram.android
threads        threads.net threads.com app:com.instagram.barcelona
whatsapp       whatsapp.com wa.me app:com.whatsapp
twitter        twitter.com x.com t.co x app:com.twitter.android
bluesky        bsky.app bsky app:xyz.blueskyweb.app
mastodon       mastodon.social mastodon.online
linkedin       linkedin.com lnkd.in app:com.linkedin.android
xing           xing.com
pinterest      pinterest.* pin.it app:com.pinterest
reddit         reddit.com redd.it app:com.reddit.frontpage
tiktok         tiktok.com app:com.zhiliaoapp.musically app:com.ss.android.ugc.trill
snapchat       snapchat.com app:com.snapchat.android
telegram       telegram.org t.me app:org.telegram.messenger
discord        discord.com discordapp.com app:com.discord
tumblr         tumblr.com app:com.tumblr
quora          quora.com app:com.quora.android
medium         medium.com
hackernews     news.ycombinator.com
lobsters       lobste.rs
stackoverflow  stackoverflow.com stackexchange.com
nextdoor       nextdoor.*
meetup         meetup.com
flickr         flickr.com
goodreads      goodreads.com
yelp           yelp.*
tripadvisor    tripadvisor.*
vk             vk.com vk.ru vkontakte app:com.vkontakte.android
odnoklassniki  ok.ru
weibo          weibo.com weibo.cn
wechat         weixin.qq.com weixin app:com.tencent.mm
zhihu          zhihu.com
douban         douban.com
xiaohongshu    xiaohongshu.com
line           line.me app:jp.naver.line.android
kakaotalk      story.kakao.com app:com.kakao.talk
naver-blog     blog.naver.com cafe.naver.com
`

const videoSites = `
youtube      youtube.com youtu.be youtube-nocookie.com yt app:com.google.android.youtube
vimeo        vimeo.com
twitch       twitch.tv app:tv.twitch.android.app
kick         kick.com
dailymotion  dailymotion.com
rumble       rumble.com
wistia       wistia.com wistia.net
ted          ted.com
netflix      netflix.com
hulu         hulu.com
disneyplus   disneyplus.com
primevideo   primevideo.com
crunchyroll  crunchyroll.com
bilibili     bilibili.com
douyin       douyin.com
youku        youku.com
iqiyi        iqiyi.com
niconico     nicovideo.jp
rutube       rutube.ru
`

const shoppingSites = `
google-shopping  shopping.google.* google_shopping igshopping
yahoo-shopping   shopping.yahoo.*
naver-shopping   shopping.naver.com
yandex-market    market.yandex.*
amazon           amazon.* amzn.to app:com.amazon.mshop.android.shopping
ebay             ebay.* app:com.ebay.mobile
etsy             etsy.com app:com.etsy.android
walmart          walmart.*
target           target.com
bestbuy          bestbuy.*
shopify          shopify.com shop.app
alibaba          alibaba.com
aliexpress       aliexpress.*
taobao           taobao.com tmall.com
jd               jd.com
temu             temu.com
shopee           shopee.*
lazada           lazada.*
flipkart         flipkart.com
rakuten          rakuten.*
coupang          coupang.com
mercadolibre     mercadolibre.* mercadolivre.com.br
allegro          allegro.pl
zalando          zalando.*
bol              bol.com
ozon             ozon.ru
idealo           idealo.*
pricerunner      pricerunner.*
kelkoo           kelkoo.*
`

// Any host that begins with mail or webmail, such as mail.google.com, is a mail site too.
const mailSites = `
gmail         gmail.com app:com.google.android.gm
outlook       outlook.com outlook.live.com outlook.office.com outlook.office365.com outlook.cloud.microsoft
hotmail       hotmail.com mail.live.com app:com.microsoft.office.outlook
yahoo-mail    mail.yahoo.* app:com.yahoo.mobile.client.android.mail
proton        mail.proton.me app:ch.protonmail.android
fastmail      app.fastmail.com
hey           app.hey.com
tuta          app.tuta.com
gmx-mail      deref-gmx.net deref-gmx.com navigator.gmx.net
web-de        deref-web.de navigator.web.de
t-mail        email.t-online.de
seznam-mail   email.seznam.cz
mail-ru       e.mail.ru app:ru.mail.mailapp
wp-poczta     poczta.wp.pl poczta.onet.pl
qq-mail       mail.qq.com exmail.qq.com
samsung-mail  app:com.samsung.android.email.provider
`
