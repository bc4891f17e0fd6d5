"use strict";const e=require("./gate-B43F9yNm.js");function t(t){return e.Ti(t).replaceAll(`<!--`,`<\u200B!--`)}const n={"&":`&amp;`,"<":`&lt;`,">":`&gt;`};function r(e){return e.replace(/@|#(?=\d)|GH-(?=\d)|:(?=\/\/)|www(?=\.)/gi,`$&\u200B`)}function i(n,r,i,a){let o=e.Ei(t(n).replace(/\s+/g,` `).trim(),r).split("`");return o.map((e,t)=>t%2==1&&t<o.length-1&&e.trim()!==``?a(e):i(e)).map(e=>e||`\u200B`).join(``).replace(/^\u200b|\u200b$/g,``)}function a(e,t=600){return i(e,t,e=>r(e.replace(/[\\`*_[\]|~$&<>]/g,`\\$&`)),e=>`\`${e.replace(/\\(?=\|)/g,`\\\u200B`)}\``).replace(/^[#+=-]/,`\\$&`).replace(/^(\d+)([.)])/,`$1\\$2`)}function o(e){return a(e,240).replace(/(?<!\\)\|/g,`\\|`)}function s(e,n){let r=(n.match(/`+/g)??[]).reduce((e,t)=>Math.max(e,t.length),2),i="`".repeat(r+1);return`${i}${e}
${t(n)}
${i}`}function c(e,t){return t.replace(/[\r\n]+/g,`
`).replace(/(?=.{101})(.{40,100}) /g,`$1
`).replace(/^/gm,`${e} `)}function l(e,t,a=!1){return`<details${a?` open`:``}><summary>${function(e){let t=e=>r(e).replace(/[&<>]/g,e=>n[e]);return i(e,240,t,e=>`<code>${t(e)}</code>`)}(e)}</summary>

${t.join(`

`)}

</details>`}function u(t,n=15){let r=t.length>n?[`\u2026and ${e.wi(t.length-n)} more.`]:[];return t.length>0?[[...t.slice(0,n),...r].map(e=>`- ${a(e,400)}`).join(`
`)]:[]}Object.defineProperty(exports,"a",{enumerable:!0,get:function(){return c}}),Object.defineProperty(exports,"i",{enumerable:!0,get:function(){return s}}),Object.defineProperty(exports,"n",{enumerable:!0,get:function(){return o}}),Object.defineProperty(exports,"o",{enumerable:!0,get:function(){return l}}),Object.defineProperty(exports,"r",{enumerable:!0,get:function(){return u}}),Object.defineProperty(exports,"t",{enumerable:!0,get:function(){return a}});